package files

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/awsauth"
)

func init() {
	source.Register(source.Kind[awsauth.Credentials, s3Settings]{Name: "s3", Anonymous: true, Open: openS3})
	source.Register(source.Kind[gcsIntegration, gcsSettings]{Name: "gcs", Anonymous: true, Open: openGCS})
	source.Register(source.Kind[azureIntegration, azureSettings]{Name: "azure_blob_storage", Open: openAzure})
}

type s3Settings struct {
	selection
	Bucket   string `json:"bucket"`
	Region   string `json:"region"`
	Settings struct {
		Every source.Duration `json:"s3_scan_frequency"`
	} `json:"settings"`
}

func openS3(env source.Env, in awsauth.Credentials, s s3Settings) (source.Source, error) {
	return s.place(env, s.Bucket, s.Settings.Every, func(ctx context.Context) (*blob.Bucket, error) {
		cfg, err := in.Config(ctx, env, s.Region)
		if err != nil {
			return nil, err
		}
		// Stores that only resemble S3 often refuse the newer checksums.
		cfg.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		cfg.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if s.Region == "" && in.Endpoint == "" { // S3 names a bucket's region even when it refuses the request.
			_, err := s3.NewFromConfig(cfg).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &s.Bucket})
			if refused, ok := errors.AsType[*awshttp.ResponseError](err); ok && refused.Response.Header.Get("X-Amz-Bucket-Region") != "" {
				cfg.Region = refused.Response.Header.Get("X-Amz-Bucket-Region")
			}
		}
		client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = in.Endpoint != "" })
		return s3blob.OpenBucket(ctx, client, s.Bucket, &s3blob.Options{RequestChecksumCalculation: cfg.RequestChecksumCalculation})
	})
}

type gcsIntegration struct {
	Account *struct {
		Key source.Secret `json:"service_account_key_file_json"`
	} `json:"gcp_service_account"`
	Endpoint string `json:"endpoint"`
}

// Validate takes only a service account's key: Google's other credential files name files to read and programs to run.
func (in *gcsIntegration) Validate() error {
	if in.Account != nil {
		if _, err := google.JWTConfigFromJSON([]byte(in.Account.Key)); err != nil {
			return fault.New(fault.Invalid, "service_account_key_file_json must be the text of a service account's JSON key file")
		}
	}
	return awsauth.CheckEndpoint(in.Endpoint)
}

type gcsSettings struct {
	selection
	Bucket   string `json:"bucket"`
	Settings struct {
		Every source.Duration `json:"gcs_scan_frequency"`
	} `json:"settings"`
}

func openGCS(env source.Env, in gcsIntegration, s gcsSettings) (source.Source, error) {
	return s.place(env, s.Bucket, s.Settings.Every, func(ctx context.Context) (_ *blob.Bucket, err error) {
		var tokens oauth2.TokenSource
		if in.Account != nil {
			account, _ := google.JWTConfigFromJSON([]byte(in.Account.Key), storage.ScopeReadWrite) // It was validated.
			tokens = account.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, env.HTTP))
		} else if env.Ambient && in.Endpoint == "" {
			if tokens, err = google.DefaultTokenSource(ctx, storage.ScopeReadWrite); err != nil {
				return nil, err
			}
		}
		client := &gcp.HTTPClient{Client: http.Client{Transport: env.HTTP.Transport, CheckRedirect: env.HTTP.CheckRedirect}}
		if tokens != nil {
			client.Transport = &oauth2.Transport{Source: tokens, Base: client.Transport}
		}
		// Without this option the library looks for the machine's credentials, though it is given a client.
		options := []option.ClientOption{option.WithoutAuthentication()}
		if in.Endpoint != "" {
			options = append(options, option.WithEndpoint(strings.TrimSuffix(in.Endpoint, "/")+"/storage/v1/"))
		}
		return gcsblob.OpenBucket(ctx, client, s.Bucket, &gcsblob.Options{ClientOptions: options})
	})
}

// asStored keeps GCS from unpacking an object that has a Content-Encoding, which would hide its size.
func asStored(as func(any) bool) error {
	if handle := (**storage.ObjectHandle)(nil); as(&handle) {
		*handle = (*handle).ReadCompressed(true)
	}
	return nil
}

type azureIntegration struct {
	Connection source.Secret `json:"connection_string"`
}

func (in *azureIntegration) Validate() error {
	if _, err := container.NewClientFromConnectionString(string(in.Connection), "any", nil); err != nil {
		return fault.New(fault.Invalid, "connection_string must be a storage account's, with AccountName and AccountKey or with a SharedAccessSignature")
	}
	return nil
}

type azureSettings struct {
	selection
	Container string `json:"container"`
	Settings  struct {
		Every source.Duration `json:"azblob_scan_frequency"`
	} `json:"settings"`
}

func openAzure(env source.Env, in azureIntegration, s azureSettings) (source.Source, error) {
	return s.place(env, s.Container, s.Settings.Every, func(ctx context.Context) (*blob.Bucket, error) {
		client, err := container.NewClientFromConnectionString(string(in.Connection), s.Container,
			&container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: env.HTTP}})
		if err != nil {
			return nil, err
		}
		return azureblob.OpenBucket(ctx, client, nil)
	})
}
