package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/capture"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/remote"
	"github.com/reprise/reprise/cmd/reprise/internal/s3sync"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/memory"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
)

// These bound --max-disk, --max-memory and --max-body, in bytes.
const (
	smallestDiskLimit   = 1_000_000
	smallestMemoryLimit = 32 << 20
	largestBodyLimit    = 512 << 20
)

type captureFlags struct {
	capture.Config
	// listen is the address for clients.
	listen string
	// admin is the address for health and metrics, or empty for none.
	admin string
	// spool is the local folder of a trace in S3, or empty for the default one.
	spool string
	// These name PEM files, and are empty unless they were given.
	tlsCert, tlsKey, upstreamCA string
	// drain is how long requests in flight may take after a signal.
	drain time.Duration
}

func captureCommand() command {
	return command{
		name:      "capture",
		arguments: "--upstream URL -o DIR [FLAGS]",
		summary:   "record traffic through a proxy",
		details: `Forwards every request to the engine unchanged, and writes a row for each one that
carries a prompt. Point your clients' base URL at it. Ctrl-C or SIGTERM lets the
requests in flight finish and seals the trace. Credentials are taken out of what it stores.`,
		examples: `  reprise capture --upstream http://127.0.0.1:8000 -o prod/
  reprise capture --upstream http://127.0.0.1:8000 -o prod/ --content hashes --sample 0.1 --retain 7d`,
		stoppable: true,
		define:    defineCapture,
	}
}

func defineCapture(flags *pflag.FlagSet) action {
	f := &captureFlags{}
	flags.StringVar(&f.Upstream, "upstream", "", "the engine's `URL` (required)")
	flags.VarP(destination{path: &f.Dir}, "output", "o",
		"the `folder` or s3:// address of the trace (required); new rows are added to a trace that is there")
	defineSpool(flags, &f.spool, "one in your cache folder")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "the `address` that clients connect to")
	flags.StringVar(&f.admin, "admin", "", "serve /healthz, /readyz and /metrics at this `address`")
	flags.StringVar((*string)(&f.Content), "content", string(capture.Bodies),
		"what to keep: bodies, or hashes for no text at all")
	flags.StringVar(&f.KeyFile, "key-file", "",
		"the `file` with the key of the hashes, created if missing "+
			"(default reprise/capture.key in your configuration folder)")
	flags.Float64Var(&f.Sample, "sample", 1, "the `share` of sessions to record")
	flags.StringVar(&f.SessionHeader, "session-header", "", "a request `header` that names the session")
	flags.BoolVar(&f.AskUsage, "ask-usage", false,
		"ask OpenAI streams for token counts, and hide the extra chunk from the client")
	flags.Var((*flagvalue.Size)(&f.MaxBodyBytes), "max-body",
		"forward larger bodies without keeping their text (default 64MiB)")
	flags.Var((*flagvalue.Size)(&f.MaxMemoryBytes), "max-memory",
		"the most memory to use; beyond it, requests are recorded without their text "+
			"(default 512MiB, or half of a container's limit if less)")
	flags.StringSliceVar(&f.AllowedHosts, "allow-host", nil,
		"a public `name` by which clients reach the proxy, for an engine that checks the Host header (repeatable)")
	flags.Var((*flagvalue.Duration)(&f.Storage.Retain), "retain", "delete rows older than this, such as 7d")
	flags.Var((*flagvalue.Size)(&f.Storage.MaxBytes), "max-disk",
		"delete the oldest rows to keep the folder under this, such as 50GB")
	flags.Var((*flagvalue.Size)(&f.Storage.SegmentBytes), "segment-size",
		"seal a Parquet segment after this much raw data (default 512MiB)")
	flags.Var((*flagvalue.Duration)(&f.Storage.SegmentAge), "segment-age",
		"seal a Parquet segment after this long (default 15m)")
	flags.DurationVar(&f.drain, "drain", 2*time.Minute, "how long requests in flight may take after Ctrl-C or SIGTERM")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with this PEM certificate `file`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the certificate's PEM key `file`")
	flags.StringVar(&f.upstreamCA, "upstream-ca", "", "trust only this PEM `file` for an HTTPS upstream")
	return f.run
}

// check reports the first mistake in the command line, or else returns the upstream's URL.
func (f *captureFlags) check(args []string) (*url.URL, error) {
	upstream, err := transport.ParseURL(f.Upstream)
	switch {
	case len(args) > 0:
		return nil, usage("it takes no arguments; name the engine with --upstream and the folder with -o")
	case f.Upstream == "" || f.Dir == "":
		return nil, usage("--upstream and -o are required")
	case err != nil:
		return nil, usage("--upstream is " + err.Error())
	case f.spool != "" && !remote.Is(f.Dir):
		return nil, usage("--spool goes with -o s3://")
	case f.Content != capture.Bodies && f.Content != capture.Hashes:
		return nil, usage("--content must be bodies or hashes")
	case !isShare(f.Sample):
		return nil, usage("--sample must be above 0 and at most 1, such as 0.1 for a tenth of the sessions")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return nil, usage("--tls-cert and --tls-key go together")
	case f.Storage.MaxBytes != 0 && f.Storage.MaxBytes < smallestDiskLimit:
		return nil, usage("--max-disk must be at least 1MB")
	case f.MaxBodyBytes > largestBodyLimit:
		return nil, usage("--max-body can be at most 512MiB")
	case f.MaxMemoryBytes != 0 && f.MaxMemoryBytes < smallestMemoryLimit:
		return nil, usage("--max-memory must be at least 32MiB")
	case slices.ContainsFunc(f.AllowedHosts, func(host string) bool { return strings.ContainsAny(host, "/* ") }):
		return nil, usage("--allow-host takes a whole name without a scheme, such as llm.example.com")
	}
	return upstream, nil
}

func (f *captureFlags) run(ctx context.Context, c *console, args []string) error {
	upstream, err := f.check(args)
	if err != nil {
		return err
	}
	f.UpstreamTLS, err = loadUpstreamTLS(f.upstreamCA)
	if err != nil {
		return err
	}
	listenerTLS, err := loadListenerTLS(f.tlsCert, f.tlsKey)
	if err != nil {
		return err
	}
	// The addresses come first, so that a port in use leaves no trace behind.
	listener, err := listen(ctx, "listen", f.listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if pointsAt(upstream, listener) {
		return usage("--upstream is the proxy's own address; give the engine's")
	}
	var adminListener net.Listener
	if f.admin != "" {
		adminListener, err = listen(ctx, "admin", f.admin)
		if err != nil {
			return err
		}
		defer func() { _ = adminListener.Close() }()
	}
	if err := f.findKeyFile(c); err != nil {
		return err
	}
	proxy, spool, err := f.openProxy(c)
	if err != nil {
		return err
	}
	stopCollecting := memory.CollectWithin(proxy.MemoryLimit())
	defer stopCollecting()

	traffic := serve(c, transport.ForStreams(listener), proxy, listenerTLS)
	if adminListener != nil {
		admin := serve(c, adminListener, proxy.Admin(), nil)
		defer admin.close()
		c.say(fmt.Sprintf("health and metrics on http://%s", adminListener.Addr()))
	}
	f.announce(c, listener, upstream)
	err = traffic.wait(ctx, c)
	err = errors.Join(err, f.shutDown(c, traffic, proxy))
	if spool != nil {
		defer c.progress.Begin("uploading the rest of the trace", nil).End()
		err = errors.Join(err, spool.Finish())
	}
	return err
}

// findKeyFile sets f.KeyFile to the default file, unless one was given. If that file cannot be had, a capture that
// keeps the text anyway goes on with a key that lasts only as long as the process. The proxy deals with a full disk.
func (f *captureFlags) findKeyFile(c *console) error {
	if f.KeyFile != "" {
		return nil
	}
	_, path, err := loadKey("")
	switch {
	case err == nil || layout.IsDiskFull(err):
		f.KeyFile = path
	case f.Content == capture.Hashes:
		return fmt.Errorf("%w; name a place for the key with --key-file", err)
	default:
		c.warn(fmt.Sprintf("%v; without --key-file, sessions and prefixes will not match across restarts", err))
	}
	return nil
}

// openProxy begins the trace. For a trace in S3 it also returns the spool, which is uploading by then.
func (f *captureFlags) openProxy(c *console) (*capture.Proxy, *s3sync.Spool, error) {
	config := f.Config
	config.Warn = func(message string) { c.warn(message) }
	if !remote.Is(f.Dir) {
		proxy, err := capture.New(config)
		return proxy, nil, err
	}
	spool, err := s3sync.OpenSpool(f.Dir, f.spool)
	if err != nil {
		return nil, nil, err
	}
	config.Dir = spool.Dir()
	proxy, err := capture.New(config)
	if err != nil {
		return nil, nil, err
	}
	spool.Start(c.say)
	return proxy, spool, nil
}

// shutDown lets the requests in flight finish, seals the trace, and says what it holds.
func (f *captureFlags) shutDown(c *console, traffic *server, proxy *capture.Proxy) error {
	proxy.Drain()
	c.say("stopping once the requests in flight have finished (Ctrl-C again cuts them)")
	draining := c.progress.Begin("waiting for the requests in flight", nil)
	finished := traffic.drain(c.hurry, f.drain, proxy.WaitForSockets)
	draining.End()
	if !finished {
		c.warn("the requests still in flight were cut, and are recorded as cancelled")
	}
	sealing := c.progress.Begin("sealing the trace", nil)
	manifest, err := proxy.Close()
	sealing.End()
	c.say(fmt.Sprintf("recorded %s in %s", human.Counted(manifest.Rows, "request"), f.Dir))
	c.sayRedacted(manifest.Redacted)
	if manifest.Dropped > 0 {
		c.warn("requests served but not recorded: " + human.Count(manifest.Dropped))
	}
	if err != nil && manifest.Rows > 0 {
		return fmt.Errorf(
			"%w; the rows are readable in their journal, and the next capture in this folder will seal them", err)
	}
	return err
}

// announce says what is kept, and where the proxy listens.
func (f *captureFlags) announce(c *console, listener net.Listener, upstream *url.URL) {
	scheme := "http"
	if f.tlsCert != "" {
		scheme = "https"
	}
	if f.Content == capture.Bodies {
		c.say(
			"keeping prompts and replies, which can hold secrets: only well-known kinds of key are taken out; " +
				"--content hashes keeps no text")
	} else {
		c.say("keeping no text, only hashes made with the key in " + f.KeyFile)
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		c.warn("listening beyond this machine: whoever reaches this address reaches the engine")
	}
	c.say(fmt.Sprintf("capturing %s://%s -> %s into %s", scheme, listener.Addr(), redact.URL(upstream), f.Dir))
}

// pointsAt reports whether the upstream is the listener itself, which would make each request loop for ever.
func pointsAt(upstream *url.URL, listener net.Listener) bool {
	own, ok := listener.Addr().(*net.TCPAddr)
	if !ok || upstream.Port() != strconv.Itoa(own.Port) {
		return false
	}
	ip := net.ParseIP(upstream.Hostname())
	if upstream.Hostname() == "localhost" || ip.IsUnspecified() {
		ip = net.IPv4(127, 0, 0, 1)
	}
	return ip.Equal(own.IP) || ip.IsLoopback() && own.IP.IsUnspecified()
}

// loadUpstreamTLS returns a configuration that trusts only the certificates in a file, or nil without a file.
func loadUpstreamTLS(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("--upstream-ca: %w", err)
	}
	roots := x509.NewCertPool()
	added := roots.AppendCertsFromPEM(pem)
	if !added {
		return nil, fmt.Errorf("--upstream-ca: %s holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// loadListenerTLS returns a configuration that serves a certificate, or nil for plain HTTP.
func loadListenerTLS(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
