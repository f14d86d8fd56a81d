package replay

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/replay/internal/routing"
)

var (
	// nextAddress matches from a comma to the start of another URL. A comma by itself may be part of a query.
	nextAddress = regexp.MustCompile(`,\s*[A-Za-z]+://`)
	// bareAddress matches a comma in a URL's path that ends it, or that a host and a port follow.
	bareAddress = regexp.MustCompile(`,\s*([\w.-]+:\d|$)`)
)

// splitAddresses returns the URLs of a list with commas between them.
func splitAddresses(list string) []string {
	var addresses []string
	start := 0
	for _, match := range nextAddress.FindAllStringIndex(list, -1) {
		addresses = append(addresses, strings.TrimSpace(list[start:match[0]]))
		start = match[0] + len(",")
	}
	return append(addresses, strings.TrimSpace(list[start:]))
}

// parseAddresses reads lists of URLs, none of which may come twice. Its errors complete "its address is".
func parseAddresses(lists ...string) ([]*url.URL, error) {
	var parsed []*url.URL
	seen := map[string]bool{}
	for _, list := range lists {
		for _, text := range splitAddresses(list) {
			address, err := transport.ParseURL(text)
			if err != nil {
				return nil, err
			}
			if bareAddress.MatchString(address.Path) {
				return nil, errors.New("a list in which a URL lacks its http:// or https://")
			}
			spelling := transport.Resolve(address, &url.URL{Path: "/v1/"}).String()
			if seen[spelling] {
				return nil, fmt.Errorf("a list that has %s twice", redact.URL(address))
			}
			seen[spelling] = true
			parsed = append(parsed, address)
		}
	}
	return parsed, nil
}

// checkAddresses checks the target's replicas, its routing and the addresses of its metrics.
func (t *Target) checkAddresses() error {
	replicas, err := parseAddresses(t.URL)
	if err != nil {
		return fmt.Errorf("its address is %w", err)
	}
	if _, err := parseAddresses(t.MetricsURLs...); err != nil {
		return fmt.Errorf("its --metrics-url is %w", err)
	}
	if t.Routing != "" && len(replicas) == 1 {
		return errors.New("--routing chooses among several URLs, as in --target fleet=URL1,URL2")
	}
	_, err = routing.Parse(t.Routing)
	return err
}

// IsFleet reports whether the target has several replicas.
func (t *Target) IsFleet() bool { return len(splitAddresses(t.URL)) > 1 }

// replicaURLs returns the addresses of a target that has passed its check.
func (t *Target) replicaURLs() []*url.URL {
	addresses, _ := parseAddresses(t.URL)
	return addresses
}

// baseURL returns the first of them.
func (t *Target) baseURL() *url.URL { return t.replicaURLs()[0] }

// metricsURLs returns the addresses of the metrics of a target that has passed its check.
func (t *Target) metricsURLs() []*url.URL {
	addresses, _ := parseAddresses(t.MetricsURLs...)
	return addresses
}

// routingPolicy returns the policy of a target that has passed its check.
func (t *Target) routingPolicy() routing.Policy {
	policy, _ := routing.Parse(t.Routing)
	return policy
}

// hostAndPort returns what to dial for an address.
func hostAndPort(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme))
}

// nameAddresses returns a name for each address that holds no key. Addresses that share a host are numbered.
func nameAddresses(addresses []*url.URL) []string {
	var hosts, names []string
	for _, address := range addresses {
		hosts = append(hosts, redact.URL(address))
	}
	for i, host := range hosts {
		isShared := slices.Contains(hosts[:i], host) || slices.Contains(hosts[i+1:], host)
		if isShared {
			host = fmt.Sprintf("%s#%d", host, i+1)
		}
		names = append(names, host)
	}
	return names
}
