package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/basalt-db/basalt/internal/fault"
)

const (
	idMark, resultsMark = "{{QUERY_ID}}", "{{QUERY_RESULTS}}"
	defaultPayload      = `{"query_id":"` + idMark + `","results":` + resultsMark + `}`

	maxPayloadTemplate = 64 << 10
	maxWebhookResults  = 10 << 20
	webhookTimeout     = 30 * time.Second
	webhookTries       = 5
	firstWebhookPause  = 250 * time.Millisecond // Each later one is four times as long.
)

// payload fills a schedule's template in one pass, so a mark within the results stays text.
func (s *schedule) payload(id, results string) string {
	return strings.NewReplacer(idMark, id, resultsMark, results).Replace(cmp.Or(s.WebhookPayload, defaultPayload))
}

// hideSecrets blanks the parts of a URL in which services put tokens: the user, the query, and long parts of the path.
func hideSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil || address == "" {
		return ""
	}
	parts := strings.Split(u.EscapedPath(), "/")
	for i, part := range parts {
		if len(part) >= 16 {
			parts[i] = "***"
		}
	}
	shown := u.Scheme + "://" + u.Host + strings.Join(parts, "/")
	if u.RawQuery != "" {
		shown += "?***"
	}
	return shown
}

func (d *DB) checkWebhook(s *schedule) error {
	if s.WebhookURL == "" {
		if s.WebhookAuth+s.WebhookPayload != "" {
			return fault.New(fault.Invalid, "a webhook needs webhook_url")
		}
		return nil
	}
	u, err := url.Parse(s.WebhookURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(s.WebhookURL) > maxDescription:
		return fault.New(fault.Invalid, "webhook_url must be an http or https URL")
	case strings.ContainsFunc(s.WebhookAuth, unicode.IsControl) || len(s.WebhookAuth) > 8<<10:
		return fault.New(fault.Invalid, "webhook_auth_header must be one line, of at most 8 KiB")
	case len(s.WebhookPayload) > maxPayloadTemplate || strings.Count(s.WebhookPayload, resultsMark) > 1:
		return fault.New(fault.Invalid, "webhook_payload may have %d bytes, and %s once", maxPayloadTemplate, resultsMark)
	case !json.Valid([]byte(s.payload("id", `[{"a":1}]`))):
		return fault.New(fault.Invalid, "webhook_payload must be JSON, with %s inside a string and %s outside any", idMark, resultsMark)
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil { // Only to refuse early: dialling checks again.
		return d.opts.Outbound.Check(addr)
	}
	return nil
}

// callWebhook posts a run's result, and tries again while the failure may pass.
func (d *DB) callWebhook(ctx context.Context, s *schedule, job *Job) (err error) {
	defer func() {
		d.metrics.webhooks.WithLabelValues(map[bool]string{true: "delivered", false: "failed"}[err == nil]).Inc()
	}()
	results := bytes.NewBufferString("[")
	if strings.Contains(cmp.Or(s.WebhookPayload, defaultPayload), resultsMark) {
		if size := job.Info().Bytes; size > maxWebhookResults {
			return fault.New(fault.TooLarge, "the result has %d bytes, and a webhook carries %d: send only %s, and page through it", size, maxWebhookResults, idMark)
		}
		err = job.Page(0, math.MaxInt64, func(row []byte) error {
			results.Write(row)
			return results.WriteByte(',')
		})
		if err != nil {
			return err
		}
	}
	body := s.payload(job.ID.String(), strings.TrimSuffix(results.String(), ",")+"]")
	for try, pause := 1, firstWebhookPause; ; try, pause = try+1, pause*4 {
		if err = d.post(ctx, s, body); fault.KindOf(err) != fault.Unavailable || try == webhookTries {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (d *DB) post(ctx context.Context, s *schedule, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.WebhookURL, strings.NewReader(body))
	if err != nil {
		return fault.New(fault.Invalid, "webhook_url is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", s.RRN+":"+strconv.FormatInt(s.Next.Unix(), 10))
	if s.WebhookAuth != "" {
		request.Header.Set("Authorization", s.WebhookAuth)
	}
	response, err := d.opts.Outbound.Client(webhookTimeout).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // Its own text holds the URL.
		if fault.KindOf(failed.Err) == fault.Forbidden {
			return failed.Err
		}
		return fault.New(fault.Unavailable, "the webhook could not be called: %v", failed.Err)
	}
	_ = response.Body.Close() // It is never read, so a webhook cannot be used to fetch.
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return fault.New(fault.Unavailable, "the webhook answered with status %d", code)
	default:
		return fault.New(fault.Invalid, "the webhook answered with status %d", code)
	}
}
