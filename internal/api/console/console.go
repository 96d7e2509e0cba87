// Package console serves the web console, which is built from web/ into dist/ and embedded.
//
// The files are public, and hold no data: the page calls the REST API with a key, like any other client.
package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzhttp"
)

// Path starts the path of everything that [Handler] serves.
const Path = "/console/"

// policy lets the page load only its own files, call only its own server, and turn no text into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed dist
var built embed.FS

// mediaTypes does not depend on the machine's tables, as package mime does.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".txt": "text/plain; charset=utf-8", ".svg": "image/svg+xml",
}

// Handler returns the console's handler.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+Path+"sign-in", redeem)
	files, _ := fs.Sub(built, "dist") // The name is valid.
	entries, _ := fs.ReadDir(files, ".")
	for _, entry := range entries {
		mux.Handle("GET "+Path+strings.Replace(entry.Name(), "index.html", "{$}", 1), gzhttp.GzipHandler(serve(files, entry.Name())))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

// serve has browsers ask each time whether a file has changed, so that an upgrade shows at once.
func serve(files fs.FS, name string) http.HandlerFunc {
	tag := sync.OnceValue(func() string {
		content, _ := fs.ReadFile(files, name) // It was listed.
		return fmt.Sprintf(`W/"%.12x"`, sha256.Sum256(content))
	})
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Type", mediaTypes[path.Ext(name)])
		h.Set("Cache-Control", "no-cache")
		h.Set("ETag", tag())
		http.ServeFileFS(w, r, files, name)
	}
}
