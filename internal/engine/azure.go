package engine

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

// Azure is Azure OpenAI. It has OpenAI's routes at other paths, which an [AzureAddress] gives.
var Azure = register(&Kind{
	Name:   "azure",
	order:  94,
	Hosted: true,
	Routes: []traces.Dialect{responses},
})

const (
	azureVersionParameter = "api-version"
	// azureVersion is asked for if the address of a deployment names no version. It is a stable one that has usage in
	// streams, and max_completion_tokens.
	azureVersion = "2024-10-21"
)

// deploymentRoutes lists the routes that lie beneath a deployment. The others belong to the whole resource.
var deploymentRoutes = []string{"chat/completions", "completions", "embeddings"}

// AzureAddress is a URL of Azure OpenAI in any of its forms: the resource, its /openai/v1, a deployment, or one route
// of those.
type AzureAddress struct {
	// Deployment is the deployment that the URL names. It is empty if it names none.
	Deployment string
	// Certain is set if no other server has a URL of this shape. Others have /openai/v1 too.
	Certain bool

	// root is the URL up to, and without, its /openai. It keeps the query.
	root url.URL
	// isDated is set for the API that has a version in each query, and not for /openai/v1.
	isDated bool
}

// ParseAzureAddress reads a URL as one of Azure OpenAI's.
func ParseAzureAddress(base *url.URL) AzureAddress {
	path := strings.TrimSuffix(base.Path, "/") + "/"
	root := path
	var segments []string
	// A gateway's own prefix may have the word too.
	at := strings.LastIndex(path, "/openai/deployments/")
	if at < 0 {
		at = strings.LastIndex(path, "/openai/")
	}
	if at >= 0 {
		root = path[:at]
		segments = strings.Split(path[at+len("/openai/"):], "/")
	}
	address := AzureAddress{
		root: url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimSuffix(root, "/")},
	}
	query := base.Query()
	if len(segments) > 1 && segments[0] == "deployments" {
		address.Deployment = segments[1]
		query.Set(azureVersionParameter, cmp.Or(query.Get(azureVersionParameter), azureVersion))
	}
	address.root.RawQuery = query.Encode()
	hasVersion := query.Has(azureVersionParameter)
	address.Certain = at >= 0 && hasVersion
	address.isDated = hasVersion && (at < 0 || segments[0] != "v1")
	return address
}

// Resolve returns the URL of one of OpenAI's routes, such as /v1/chat/completions. The model stands for the deployment
// if the address names none. A path that was recorded from Azure is kept. Resolve returns nil for any other path.
func (a AzureAddress) Resolve(request *url.URL, model string) *url.URL {
	resolved := a.root
	route, isOpenAIs := strings.CutPrefix(request.Path, "/v1/")
	switch {
	case strings.HasPrefix(request.Path, "/openai/"):
		resolved.Path += request.Path
		resolved.RawQuery = cmp.Or(request.RawQuery, resolved.RawQuery)
	case !isOpenAIs:
		return nil
	case !a.isDated:
		resolved.Path += "/openai/v1/" + route
	case slices.Contains(deploymentRoutes, route):
		resolved.Path += "/openai/deployments/" + cmp.Or(a.Deployment, model) + "/" + route
	default:
		resolved.Path += "/openai/" + route
	}
	return &resolved
}
