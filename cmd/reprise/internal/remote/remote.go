// Package remote copies traces and runs between local folders and S3. Everything else works on the local copy.
package remote

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/layout"
)

// Scheme starts every remote path.
const Scheme = "s3://"

// parallelDownloads is how many objects are fetched at once.
const parallelDownloads = 8

// Is reports whether a path is remote.
func Is(path string) bool { return strings.HasPrefix(strings.ToLower(path), Scheme) }

// InFolder reports whether a name, with slashes, lies at any depth below a folder of that name.
func InFolder(name, folder string) bool { return strings.Contains("/"+name, "/"+folder+"/") }

// Place is an object, or all those under a prefix.
type Place struct {
	client *minio.Client
	bucket string
	// key has no slash at either end, and is empty for the whole bucket.
	key string
}

// Open returns the place at an address for which [Is] holds. It makes no request.
func Open(address string) (Place, error) {
	bucket, key, _ := strings.Cut(address[len(Scheme):], "/")
	if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, "@") {
		// The message does not repeat the address, which may hold a key.
		return Place{}, errors.New(
			"an S3 address is s3://BUCKET/PATH; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	key = strings.Trim(key, "/")
	if key != "" && !filepath.IsLocal(key) {
		return Place{}, fmt.Errorf("%s: its path leads out of the bucket", address)
	}
	client, err := newClient()
	if err != nil {
		return Place{}, err
	}
	return Place{client: client, bucket: bucket, key: key}, nil
}

// String returns the place's address.
func (p Place) String() string { return Scheme + path.Join(p.bucket, p.key) }

// below returns the place of a name inside this one.
func (p Place) below(name string) Place {
	p.key = path.Join(p.key, filepath.ToSlash(name))
	return p
}

// explain adds the place to an error of the client, and says what to check. It returns nil for nil.
func (p Place) explain(err error) error {
	if err == nil {
		return nil
	}
	code := minio.ToErrorResponse(err).Code
	if code == "AccessDenied" || code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch" {
		return fmt.Errorf("%s: %s; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do", p, code)
	}
	if code != "" {
		return fmt.Errorf("%s: %w (%s)", p, err, code)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s cannot be reached (%w); check AWS_ENDPOINT_URL", p, request.Err)
	}
	return fmt.Errorf("%s: %w", p, err)
}

// Exists reports whether the place is an object.
func (p Place) Exists(ctx context.Context) (bool, error) {
	_, exists, err := p.stat(ctx)
	return exists, err
}

// stat returns the size of the object, and reports whether there is one.
func (p Place) stat(ctx context.Context) (size int64, exists bool, err error) {
	if p.key == "" {
		return 0, false, nil
	}
	info, err := p.client.StatObject(ctx, p.bucket, p.key, minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).StatusCode == http.StatusNotFound {
		return 0, false, nil
	}
	return info.Size, err == nil, p.explain(err)
}

// IsFolder reports whether the place is a bucket, or has objects below it.
func (p Place) IsFolder(ctx context.Context) bool {
	options := minio.ListObjectsOptions{Prefix: p.key + "/", MaxKeys: 1}
	for object := range p.client.ListObjectsIter(ctx, p.bucket, options) {
		return object.Err == nil
	}
	return p.key == ""
}

// Put uploads a file as the object, which appears whole or not at all.
func (p Place) Put(ctx context.Context, file string) error {
	if info, err := os.Stat(file); err == nil {
		expect(ctx, info.Size())
	}
	options := minio.PutObjectOptions{ContentType: mime.TypeByExtension(path.Ext(p.key))}
	_, err := p.client.FPutObject(ctx, p.bucket, p.key, file, options)
	return p.explain(err)
}

// get downloads the object to a file.
func (p Place) get(ctx context.Context, file string) error {
	if err := os.MkdirAll(filepath.Dir(file), layout.FolderMode); err != nil {
		return err
	}
	return p.explain(p.client.FGetObject(ctx, p.bucket, p.key, file, minio.GetObjectOptions{}))
}

// remove deletes the object.
func (p Place) remove(ctx context.Context) error {
	return p.explain(p.client.RemoveObject(ctx, p.bucket, p.key, minio.RemoveObjectOptions{}))
}

// Fetch copies the wanted objects below the place into the folder local, and returns their names. A name is
// relative to the place, and has slashes. If there are none and the place is itself an object, Fetch copies that
// to the file local, and its name is ".".
func (p Place) Fetch(ctx context.Context, local string, wanted func(name string) bool) ([]string, error) {
	names, err := p.fetchFolder(ctx, local, wanted)
	if err != nil || len(names) > 0 {
		return names, err
	}
	size, exists, err := p.stat(ctx)
	if err != nil || !exists {
		return nil, err
	}
	expect(ctx, size)
	return []string{"."}, p.get(ctx, local)
}

// fetchFolder returns the names of the objects that it tried to copy, even with an error.
func (p Place) fetchFolder(ctx context.Context, local string, wanted func(name string) bool) ([]string, error) {
	prefix := ""
	if p.key != "" {
		prefix = p.key + "/"
	}
	var names []string
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range p.client.ListObjectsIter(ctx, p.bucket, options) {
		if object.Err != nil {
			return nil, p.explain(object.Err)
		}
		name := strings.TrimPrefix(object.Key, prefix)
		if !isFileName(name) || !wanted(name) {
			continue
		}
		names = append(names, name)
		expect(ctx, object.Size)
	}
	var downloads errgroup.Group
	downloads.SetLimit(parallelDownloads)
	for _, name := range names {
		downloads.Go(func() error { return p.below(name).get(ctx, filepath.Join(local, filepath.FromSlash(name))) })
	}
	return names, downloads.Wait()
}

// isFileName reports whether an object's name can be that of a file inside a folder. A key may hold anything,
// such as ".." or a closing slash.
func isFileName(name string) bool { return filepath.IsLocal(name) && path.Clean(name) == name }
