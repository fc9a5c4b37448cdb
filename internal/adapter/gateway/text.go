package gateway

import "github.com/cordon/cordon/internal/adapter/gateway/tree"

// filterText makes a complete text of the model's fit for the client. It restores masked values
// first, so that an image is judged by its real address.
func (x *exchange) filterText(text *tree.Node) {
	x.masker.restoreIn(text)
	x.removeImages(text)
}

// textFilter is filterText for a text that comes in pieces.
type textFilter struct {
	masker *masker
	// held may be the start of a placeholder.
	held   string
	images *imageFilter
}

func (x *exchange) newTextFilter() *textFilter {
	return &textFilter{masker: x.masker, images: x.newImageFilter()}
}

// apply replaces a piece with what may be sent now.
func (f *textFilter) apply(piece *tree.Node) {
	if f.masker != nil && piece.IsString() {
		text := f.held + piece.Text()
		end := f.masker.settled(text)
		piece.SetText(f.masker.restore(text[:end]))
		f.held = text[end:]
	}
	f.images.apply(piece, false)
}

// rest returns what is still held back.
func (f *textFilter) rest() string {
	if f == nil {
		return ""
	}
	piece := tree.String(f.masker.restore(f.held))
	f.held = ""
	f.images.apply(piece, true)
	return piece.Text()
}
