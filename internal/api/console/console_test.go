package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func send(method, path, header, text string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header.Set(header, text)
	Handler().ServeHTTP(w, r)
	return w
}

func TestFiles(t *testing.T) {
	page := send("GET", Path, "Accept", "text/html")
	if h := page.Header(); page.Code != http.StatusOK || h.Get("Content-Security-Policy") != policy || !strings.HasPrefix(h.Get("Content-Type"), "text/html") {
		t.Errorf("the page: %d %v", page.Code, h)
	}
	if again := send("GET", Path, "If-None-Match", page.Header().Get("ETag")); again.Code != http.StatusNotModified {
		t.Errorf("an unchanged page: %d", again.Code)
	}
	if missing := send("GET", Path+"missing.js", "Accept", "*/*"); missing.Code != http.StatusNotFound {
		t.Errorf("a missing file: %d", missing.Code)
	}
}

func TestLinkSignsInOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := func(link string) (int, string) {
			w := send("POST", Path+"sign-in", "Sign-In-Code", link[strings.LastIndexByte(link, '/')+1:])
			return w.Code, w.Body.String()
		}
		link, unused := SignInLink("http://server", "secret"), SignInLink("http://server", "secret")
		if code, key := open(link); code != http.StatusOK || key != "secret" || strings.Contains(link, "secret") {
			t.Errorf("%s gave %d %q", link, code, key)
		}
		time.Sleep(linkLife + time.Second)
		for _, bad := range []string{link, unused, "/", "/guess"} {
			if code, key := open(bad); code != http.StatusForbidden {
				t.Errorf("%s gave %d %q", bad, code, key)
			}
		}
	})
}
