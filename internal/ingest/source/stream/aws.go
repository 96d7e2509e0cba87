package stream

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

const (
	// callPatience bounds one call with the SDK's own retries. A long poll takes 20 seconds.
	callPatience = time.Minute
	// A throttled call is tried again after a pause that doubles from the first to the second. Kinesis refuses reads
	// for up to five seconds after a large one.
	firstPause, lastPause = 250 * time.Millisecond, 5 * time.Second
	// throttlePatience is how long a call may be throttled before the source's status says so.
	throttlePatience = time.Minute
)

// Code returns the code of an error from AWS, or "".
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Call calls an AWS service, and waits while it is throttled.
func Call[In, Out, Option any](ctx context.Context, operation func(context.Context, In, ...Option) (Out, error), in In) (Out, error) {
	for pause, began := firstPause, time.Now(); ; pause = min(2*pause, lastPause) {
		bounded, cancel := context.WithTimeout(ctx, callPatience)
		out, err := operation(bounded, in)
		cancel()
		_, throttled := retry.DefaultThrottleErrorCodes[Code(err)]
		if !throttled && !strings.HasSuffix(Code(err), "ThrottlingException") || time.Since(began) > throttlePatience || Sleep(ctx, pause+rand.N(pause/2)) != nil {
			return out, err
		}
	}
}

// Advice says how to mend the settings for one AWS resource.
type Advice struct {
	Subject     string // Such as "table orders".
	Setting     string // That names it.
	Permissions string
}

// Explain adds advice to an error from AWS. Any other error is returned as it is.
func (a Advice) Explain(err error) error {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("%s: %w; check aws_region and the integration's endpoint and credentials", a.Subject, err)
	}
	advice := ""
	switch code := api.ErrorCode(); {
	case strings.Contains(code, "NotFound") && !strings.HasPrefix(code, "KMS"), strings.Contains(code, "NonExistent"), strings.Contains(code, "DoesNotExist"):
		advice = "; check " + a.Setting + " and aws_region"
	case strings.Contains(code, "AccessDenied"):
		advice = "; allow " + a.Permissions + ", and kms:Decrypt if a key of your own encrypts it"
	case strings.Contains(code, "Signature"), strings.Contains(code, "Token"), strings.Contains(code, "UnrecognizedClient"):
		advice = "; check the integration's aws_access_key or aws_role, and the server's clock"
	case strings.Contains(code, "Throttl"), strings.Contains(code, "Exceeded"):
		advice = "; raise its capacity, or have fewer readers"
	}
	return fmt.Errorf("%s: %s: %s: %.300s%s", a.Subject, call.OperationName, api.ErrorCode(), api.ErrorMessage(), advice)
}

var region = regexp.MustCompile(`^[a-z0-9-]{0,63}$`)

// CheckRegion refuses an aws_region that could not be part of a host's name.
func CheckRegion(name string) error {
	if !region.MatchString(name) {
		return errors.New("aws_region must be like us-west-2")
	}
	return nil
}
