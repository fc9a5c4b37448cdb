package cloud

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// sign adds AWS's Signature Version 4 to r.
func sign(r *http.Request, body []byte, keys Keys, region, service string, now time.Time) {
	// The client's X-Amz headers belong to its own signature, or could select another operation.
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(strings.ToLower(name), "x-amz-") })
	stamp := now.UTC().Format("20060102T150405Z")
	r.Header.Set("X-Amz-Date", stamp)
	if keys.SessionToken != "" {
		r.Header.Set("X-Amz-Security-Token", keys.SessionToken)
	}
	names, headers := canonicalHeaders(r)
	path := strings.ReplaceAll(escape(r.URL.EscapedPath()), "%2F", "/") // every service but S3 escapes it twice
	request := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, cmp.Or(path, "/"), canonicalQuery(r.URL), headers, names, sha256.Sum256(body))

	scope := []string{stamp[:8], region, service, "aws4_request"}
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(request)))
	sum := []byte("AWS4" + keys.SecretAccessKey)
	for _, part := range append(scope, toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%x", keys.AccessKeyID, strings.Join(scope, "/"), names, sum))
}

func canonicalHeaders(r *http.Request) (names, lines string) {
	signed := map[string]string{"host": cmp.Or(r.Host, r.URL.Host)}
	for name, values := range r.Header {
		if name = strings.ToLower(name); name == "content-type" || strings.HasPrefix(name, "x-amz") {
			signed[name] = strings.Join(strings.Fields(strings.Join(values, ",")), " ")
		}
	}
	sorted := slices.Sorted(maps.Keys(signed))
	for _, name := range sorted {
		lines += name + ":" + signed[name] + "\n"
	}
	return strings.Join(sorted, ";"), lines
}

func canonicalQuery(u *url.URL) string {
	query := u.Query()
	for _, values := range query {
		slices.Sort(values)
	}
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
