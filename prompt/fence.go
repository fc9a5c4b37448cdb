package prompt

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/invisible"
)

// Fence returns content between two markers that name its source:
//
//	<<<BEGIN UNTRUSTED 5f1c9a2b7d3e4f60 source="issue 12">>>
//	…
//	<<<END UNTRUSTED 5f1c9a2b7d3e4f60>>>
//
// The id is a hash of what is fenced, so the content cannot hold it, and the same
// input always gives the same bytes. The content is changed in two ways only.
// Characters that a person would not see are spelled out, as [U+200B]. Words that
// would read as a marker, in look-alike letters too, get "[quoted]" between them.
func Fence(source, content string) Text {
	source, content = label(source), escaped(content)
	id := sha256.Sum256([]byte(source + "\n" + content))
	if !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	return Text{fmt.Sprintf("<<<BEGIN UNTRUSTED %x source=\"%s\">>>\n%s<<<END UNTRUSTED %[1]x>>>", id[:8], source, content)}
}

// label makes a source's name one short line that cannot end its quotes or its marker.
func label(source string) string {
	const longest = 200
	runes := []rune(strings.Join(strings.Fields(source), " "))
	if len(runes) > longest {
		runes = append(runes[:longest], '…')
	}
	var b strings.Builder
	for _, r := range escaped(string(runes)) {
		if strings.ContainsAny(decomposed(string(r)), `"<>\“”„‟″«»‹›〈〉⟨⟩˂˃❮❯`) {
			invisible.Spell(&b, r)
		} else {
			b.WriteRune(r)
		}
	}
	return withoutMarkers(b.String()) // the U of a spelled character could complete one
}

// escaped looks for markers twice: invisible characters may sit between a marker's letters, and may
// themselves spell one.
func escaped(text string) string {
	text = withoutMarkers(text)
	if shown := invisible.Show(text); shown != text {
		return withoutMarkers(shown)
	}
	return text
}
