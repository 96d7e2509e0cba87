package segment

import "crypto/sha256"

// Fingerprint identifies a sealed table's bytes without reading its pages: it is a hash of their checksums and of the
// footer.
func (t *Table) Fingerprint() [sha256.Size]byte { return sha256.Sum256(t.file.data[t.file.body:]) }
