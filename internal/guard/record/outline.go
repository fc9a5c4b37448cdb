package record

// Part is a section of the report, for a page that lays it out itself. The first has no title.
type Part struct {
	Title string `json:"title"`
	// Lines hold a label of Cordon's and a text of the run's. Either may be empty.
	Lines [][2]string `json:"lines"`
}

// Outline returns the report without the refusals, proposals and changed files, which a page shows with buttons.
func (r Run) Outline() (parts []Part) {
	more := map[string]int{}
	for name, n := range r.More {
		if name != "refusals" && name != "proposals" && name != "files" {
			more[name] = n
		}
	}
	r.Refusals, r.Proposals, r.Files, r.Sessions, r.More = nil, nil, nil, nil, more
	for _, s := range r.sections() {
		part := Part{Title: s.title}
		for _, row := range s.rows {
			part.Lines = append(part.Lines, [2]string{row.label, row.text})
		}
		parts = append(parts, part)
	}
	return parts
}
