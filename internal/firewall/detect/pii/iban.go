package pii

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// ibanLengths gives each country's code and the length of its account numbers.
const ibanLengths = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 DK18 DO28 " +
	"EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 " +
	"KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 " +
	"PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 " +
	"VG24 XK20 YE30"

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
	entry := strings.Index(ibanLengths, strings.ToUpper(text[i:i+2]))
	if entry < 0 {
		return 0, false
	}
	length := int(ibanLengths[entry+2]-'0')*10 + int(ibanLengths[entry+3]-'0')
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
