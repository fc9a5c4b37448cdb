package pii

// ssn recognises a US social security number that starts at text[i]. Without
// dashes it needs a label, since any nine digits would do.
func ssn(text string, i int) (end int, ok bool) {
	end, ok = grouped(text, i, "- ", 3, 2, 4)
	if !ok {
		if end, ok = grouped(text, i, "", 9); !ok {
			return 0, false
		}
	}
	if (text[i+3] != '-' || inDashedToken(text, i, end)) && !follows(text, i, "ssn", "social sec", "social_sec", "socialsec", "social-sec") {
		return 0, false
	}
	digits := digitsOf(text[i:end])
	area, group, serial := digits[:3], digits[3:5], digits[5:]
	return end, area != "000" && area != "666" && area < "900" && group != "00" && serial != "0000"
}
