package remote

import (
	"cmp"
	"errors"
	"os"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/reprise/reprise/internal/transport"
)

const (
	awsEndpoint = "https://s3.amazonaws.com"
	// customRegion is the region of a store other than AWS, unless the environment names one.
	customRegion = "us-east-1"
	maxAttempts  = 3
)

// newClient takes the endpoint, region and keys from the environment, as AWS's own tools do.
func newClient() (*minio.Client, error) {
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	if address == "" {
		address = awsEndpoint
	} else if region == "" {
		region = customRegion
	}
	endpoint, err := transport.ParseURL(address)
	if err != nil {
		return nil, errors.New("AWS_ENDPOINT_URL must be such as https://s3.example.com")
	}
	secure := endpoint.Scheme == "https"
	network, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	return minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials(credentialProviders()),
		Secure:     secure,
		Transport:  meteredTransport{network},
		Region:     region,
		MaxRetries: maxAttempts,
	})
}

// credentialProviders lists where to look for keys, in order. A role comes last, and only if the environment names
// one, because its provider would otherwise ask the machine's metadata service.
func credentialProviders() []credentials.Provider {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	for _, variable := range []string{
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		if os.Getenv(variable) != "" {
			return append(providers, &credentials.IAM{})
		}
	}
	return providers
}
