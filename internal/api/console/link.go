package console

import (
	"crypto/rand"
	"crypto/sha256"
	"io"
	"net/http"
	"sync"
	"time"
)

// linkLife is how long a link that nobody opens stays good.
const linkLife = time.Hour

// links holds the key of each unused link, by the hash of its code.
var links sync.Map

// SignInLink returns a link that signs one browser in with key, once and within an hour. The server at baseURL must run
// in this process. The link holds a random code instead of the key, in the fragment, which no proxy or log sees.
func SignInLink(baseURL, key string) string {
	code := rand.Text()
	sum := sha256.Sum256([]byte(code))
	links.Store(sum, key)
	time.AfterFunc(linkLife, func() { links.Delete(sum) })
	return baseURL + Path + "#/sign-in/" + code
}

// redeem exchanges the code in a header for its key.
func redeem(w http.ResponseWriter, r *http.Request) {
	key, ok := links.LoadAndDelete(sha256.Sum256([]byte(r.Header.Get("Sign-In-Code"))))
	if !ok {
		http.Error(w, "This link has been used already, or has expired.", http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[".txt"])
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, key.(string)) // The client has gone, and there is nobody to tell.
}
