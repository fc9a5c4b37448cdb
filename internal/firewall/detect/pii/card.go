package pii

import "github.com/cordon/cordon/internal/base/span"

// issuers lists ranges of a card's first four digits, with the usual length.
var issuers = [...]struct {
	first, last string
	length      int
}{
	{"4000", "4999", 16},                       // Visa
	{"5100", "5599", 16}, {"2221", "2720", 16}, // Mastercard
	{"3400", "3499", 15}, {"3700", "3799", 15}, // American Express
	{"6011", "6011", 16}, {"6440", "6599", 16}, // Discover
	{"3000", "3059", 14}, {"3600", "3699", 14}, {"3800", "3999", 14}, // Diners Club
	{"3528", "3589", 16}, // JCB
	{"6200", "6299", 16}, // UnionPay
	{"2200", "2204", 16}, // Mir
}

// card recognises a card number that starts at text[i].
func card(text string, i int) (end int, ok bool) {
	if text[i] < '2' || text[i] > '6' {
		return 0, false
	}
	end = span.Skip(text, i, span.IsDigit)
	if n := end - i; n >= 13 && n <= 19 {
		// One in ten long numbers passes the checksum, so an identifier is no card.
		labelled := follows(text, i, "card", "cc", "visa", "pan", "payment")
		isOther := span.At(text, i-1) == '-' || span.At(text, i-1) == '_' || follows(text, i, "id\"", "id=", "id:", "id'", "seed", "hash")
		return end, endsNumber(text, end) && (labelled || !isOther) && isCard(text[i:end], labelled)
	} else if n != 4 {
		return 0, false
	}
	for _, sizes := range [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}, {4, 6, 5}, {4, 6, 4}, {4, 4, 4, 3}} {
		if end, ok := grouped(text, i, " -", sizes...); ok && !inSeries(text, i, end) &&
			isCard(digitsOf(text[i:end]), len(sizes) == 5 && follows(text, i, "card")) {
			return end, true
		}
	}
	return 0, false
}

// inSeries reports whether grouped digits belong to a longer row of such groups.
func inSeries(text string, start, end int) bool {
	if text[start+4] == '-' {
		return inDashedToken(text, start, end)
	}
	_, continues := grouped(text, end+1, " ", 4, 4)
	continued := start >= 5 && text[start-1] == ' ' && span.All(text[start-5:start-1], span.IsDigit)
	return (continued || continues && text[end] == ' ') && !follows(text, start, "card")
}

// isCard checks issuer, length and checksum. Rare lengths count only with a label.
func isCard(digits string, labelled bool) bool {
	for _, issuer := range issuers {
		if issuer.first <= digits[:4] && digits[:4] <= issuer.last {
			isRare := issuer.length == 16 && (len(digits) == 19 || len(digits) == 13 && digits[0] == '4')
			return (len(digits) == issuer.length || labelled && isRare) && luhn(digits)
		}
	}
	return false
}

func luhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}
