package function

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

func init() {
	const f family = "URLs"
	f.scalar("url_encode", "(s)", "Escapes text for a query string.", "URL_ENCODE('a b&c')", `"a+b%26c"`,
		fn1(func(c *Call, s string) (string, error) { return c.text(append(c.buffer(), url.QueryEscape(s)...)) }))
	f.scalar("url_decode", "(s)", "Reads that.", "URL_DECODE('a+b%26c')", `"a b&c"`, fn1(func(_ *Call, s string) (string, error) { return unescapeQuery(s) }))
	const sample = "('https://ann@example.com:8080/a/b?k=v+w#top'"
	for _, e := range []struct {
		name, description, result string
		part                      func(urlParts) string
	}{
		{"protocol", "The scheme. Parts come as they are written, and are empty if absent.", `"https"`, func(u urlParts) string { return u.scheme }},
		{"host", "The host.", `"example.com"`, func(u urlParts) string { return u.host }},
		{"path", "The path.", `"/a/b"`, func(u urlParts) string { return u.path }},
		{"query", "The query string.", `"k=v+w"`, func(u urlParts) string { return u.query }},
		{"fragment", "What follows #.", `"top"`, func(u urlParts) string { return u.fragment }},
	} {
		name := "url_extract_" + e.name
		f.scalar(name, "(url)", e.description, strings.ToUpper(name)+sample+")", e.result, pure1(func(s string) string { return e.part(splitURL(s)) }))
	}
	f.scalar("url_extract_port", "(url)", "The port, or null.", "URL_EXTRACT_PORT"+sample+")", "8080", fn1(func(_ *Call, s string) (int64, error) {
		if port := splitURL(s).port; port != "" {
			if n, err := strconv.ParseUint(port, 10, 16); err == nil {
				return int64(n), nil
			}
		}
		return 0, errNull
	}))
	f.scalar("url_extract_parameter", "(url, name)", "The first value of a query parameter, decoded if it can be; null if there is none.",
		"URL_EXTRACT_PARAMETER"+sample+", 'k')", `"v w"`, fn2(func(_ *Call, s, name string) (string, error) {
			for pair := range strings.SplitSeq(splitURL(s).query, "&") {
				if key, text, _ := strings.Cut(pair, "="); key == name {
					if decoded, err := unescapeQuery(text); err == nil {
						return decoded, nil
					}
					return text, nil
				}
			}
			return "", errNull
		}))
}

func unescapeQuery(s string) (string, error) {
	decoded, err := url.QueryUnescape(s)
	if err == nil && !utf8.ValidString(decoded) {
		return "", errNotUTF8
	}
	return decoded, err
}

type urlParts struct{ scheme, host, port, path, query, fragment string }

// splitURL cuts a URL at the delimiters of RFC 3986. Unlike url.Parse it allocates nothing, and takes the sloppy URLs
// that logs are full of.
func splitURL(s string) (u urlParts) {
	s, u.fragment, _ = strings.Cut(s, "#")
	s, u.query, _ = strings.Cut(s, "?")
	if scheme, rest, ok := strings.Cut(s, ":"); ok && !strings.Contains(scheme, "/") {
		u.scheme, s = scheme, rest
	}
	rest, hasHost := strings.CutPrefix(s, "//")
	if u.path = s; !hasHost {
		return u
	}
	authority, _, _ := strings.Cut(rest, "/")
	u.host, u.path = authority[strings.LastIndexByte(authority, '@')+1:], rest[len(authority):]
	if colon := strings.LastIndexByte(u.host, ':'); colon >= 0 && !strings.HasSuffix(u.host, "]") {
		u.host, u.port = u.host[:colon], u.host[colon+1:]
	}
	return u
}
