package gitpush

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// LFSType is the content type of LFS's requests and replies.
const LFSType = "application/vnd.git-lfs+json"

const (
	maxPointerSize = 1024
	batchSize      = 100 // git-lfs's own
	maxBatchReply  = 4 << 20
)

// LFSObject is what a pointer names.
type LFSObject struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// checkPointers refuses a push whose LFS objects are not on the server. Git leaves uploading them to a
// hook, which git-lfs cannot install from inside the sandbox. This is against accidents: it reads only
// the part of the pack that is held, and no delta.
func (g *Guard) checkPointers(ctx context.Context, p *Push, body io.Reader, s Stream) {
	tips, target := p.Tips(), p.Repository+":lfs"
	if len(tips) == 0 {
		return // no pack follows
	}
	pack, err := gitobject.NewPack(body, gitobject.ID(tips[0]).Format(), nil)
	if err != nil {
		return
	}
	var objects []LFSObject
	_ = pack.SmallBlobs(maxPointerSize, func(blob []byte) { // the server reports a damaged pack
		if o, ok := parsePointer(blob); ok {
			objects = append(objects, o)
		}
	})
	if len(objects) == 0 || g.excepted(target) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	for batch := range slices.Chunk(objects, batchSize) {
		switch missing, err := firstMissing(ctx, s, batch); {
		case err != nil:
			p.Refused = "this push holds LFS pointers, and the server does not say whether it has their objects"
		case missing != "":
			p.Refused = fmt.Sprintf(`this push holds a pointer to LFS object %.12s, which the server lacks; run "git lfs push REMOTE BRANCH" first`, missing)
		default:
			continue
		}
		p.Grants = []grant.Grant{{Kind: grant.Exception, Rule: DiscardRule, Value: target}}
		return
	}
}

func parsePointer(blob []byte) (o LFSObject, ok bool) {
	if !bytes.HasPrefix(blob, []byte("version https://git-lfs.github.com/spec/v1\n")) {
		return o, false
	}
	_, rest, _ := bytes.Cut(blob, []byte("\noid "))
	_, err := fmt.Sscanf(string(rest), "sha256:%s\nsize %d", &o.OID, &o.Size)
	return o, err == nil && len(o.OID) == 64 && isID(o.OID) && o.Size > 0
}

// firstMissing returns the id of an object that the server does not offer for download, or "".
func firstMissing(ctx context.Context, s Stream, objects []LFSObject) (string, error) {
	request, _ := json.Marshal(map[string]any{"operation": "download", "transfers": []string{"basic"}, "objects": objects})
	response, err := s.LFSBatch(ctx, request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	var reply struct {
		Objects []struct {
			OID     string
			Actions struct{ Download *struct{} }
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBatchReply)).Decode(&reply); err != nil {
		return "", err
	}
	offered := map[string]bool{}
	for _, o := range reply.Objects {
		offered[o.OID] = o.Actions.Download != nil
	}
	for _, o := range objects {
		if !offered[o.OID] {
			return o.OID, nil
		}
	}
	return "", nil
}
