package pii

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// ibanLengths gives the length of each country's account numbers.
var ibanLengths = map[string]int{
	"AD": 24, "AE": 23, "AL": 28, "AT": 20, "AZ": 28, "BA": 20, "BE": 16, "BG": 22, "BH": 22, "BI": 27, "BR": 29, "BY": 28, "CH": 21,
	"CR": 22, "CY": 28, "CZ": 24, "DE": 22, "DJ": 27, "DK": 18, "DO": 28, "EE": 20, "EG": 29, "ES": 24, "FI": 18, "FK": 18, "FO": 18,
	"FR": 27, "GB": 22, "GE": 22, "GI": 23, "GL": 18, "GR": 27, "GT": 28, "HN": 28, "HR": 21, "HU": 28, "IE": 22, "IL": 23, "IQ": 23,
	"IS": 26, "IT": 27, "JO": 30, "KW": 30, "KZ": 20, "LB": 28, "LC": 32, "LI": 21, "LT": 20, "LU": 20, "LV": 21, "LY": 25, "MC": 27,
	"MD": 24, "ME": 22, "MK": 19, "MN": 20, "MR": 27, "MT": 31, "MU": 30, "NI": 28, "NL": 18, "NO": 15, "OM": 23, "PK": 24, "PL": 28,
	"PS": 29, "PT": 25, "QA": 29, "RO": 24, "RS": 22, "RU": 33, "SA": 24, "SC": 31, "SD": 18, "SE": 24, "SI": 19, "SK": 24, "SM": 27,
	"SO": 23, "ST": 25, "SV": 28, "TL": 23, "TN": 24, "TR": 26, "UA": 29, "VA": 22, "VG": 24, "XK": 20, "YE": 30,
}

// iban recognises an account number, compact or in fours, that starts at text[i].
func iban(text string, i int) (end int, ok bool) {
	if !span.IsLetter(span.At(text, i)) || !span.IsLetter(text[i+1]) || !span.IsDigit(span.At(text, i+3)) || !span.StartsWord(text, i) {
		return 0, false
	}
	isLetter := span.IsUpper
	if span.IsLower(text[i+1]) {
		isLetter = span.IsLower
		// One in 97 of the hashes and identifiers that start like this has a good checksum.
		if span.At(text, i+4) != ' ' && span.IsHex(text[i]) && span.IsHex(text[i+1]) && !follows(text, i, "iban") {
			return 0, false
		}
	}
	length, known := ibanLengths[strings.ToUpper(text[i:i+2])]
	if !known {
		return 0, false
	}
	compact, digits := make([]byte, 0, 34), 0
	for end = i; len(compact) < length; end++ {
		if len(compact)%4 == 0 && span.At(text, end) == ' ' {
			end++
		}
		c := span.At(text, end)
		if span.IsDigit(c) {
			digits++
		} else if isLetter(c) || len(compact) == 0 {
			c &^= 'a' - 'A'
		} else {
			return 0, false
		}
		compact = append(compact, c)
	}
	// Mostly digits: a row of four-letter words with a good checksum is a sentence.
	return end, !span.IsAlnum(span.At(text, end)) && digits*2 > length && mod97(compact) == 1
}

func mod97(account []byte) int {
	rest := 0
	for i := range account {
		if c := account[(i+4)%len(account)]; span.IsDigit(c) {
			rest = (rest*10 + int(c-'0')) % 97
		} else {
			rest = (rest*100 + int(c-'A') + 10) % 97
		}
	}
	return rest
}
