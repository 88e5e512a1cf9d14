package detect

import (
	"strings"
	"sync"
)

// PersonalData lists the kinds of personal data that text appears to hold.
func PersonalData(text string) []string { return kindsIn(text, personal()) }

var personal = sync.OnceValue(func() []detector {
	return []detector{
		shaped("ssn", `\b\d{3}-\d\d-\d{4}\b`),
		checked("card", `\b(?:[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}|[3-6]\d{13,18}|2[2-7]\d{14})\b`, passesLuhn),
		checked("iban", `\b[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)\b`,
			func(text string) bool { return IBANPrefix(text) > 0 }),
		shaped("email", `[\w.%+-]@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2}`),
		shaped("phone", `(?:^|[^\w+])\+[1-9](?:[ .()-]{0,2}\d){8,14}\b|(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b`),
	}
})

func passesLuhn(number string) bool {
	sum, doubled := 0, false
	for i := len(number) - 1; i >= 0; i-- {
		if digit := int(number[i] - '0'); digit <= 9 {
			if doubled {
				digit = digit*2%10 + digit*2/10
			}
			sum, doubled = sum+digit, !doubled
		}
	}
	return sum%10 == 0
}

// IBANPrefix is the length of the account number with which text begins, or 0. The number may be
// written in groups of four, and must have the right check digits.
func IBANPrefix(text string) int {
	const shortest, longest = 15, 34
	isUpper := func(b byte) bool { return b-'A' < 26 }
	isDigit := func(b byte) bool { return b-'0' < 10 }
	if len(text) < shortest || !isUpper(text[0]) || !isUpper(text[1]) || !isDigit(text[2]) || !isDigit(text[3]) {
		return 0
	}
	var compact strings.Builder
	length := 0
	for i := 0; i <= len(text) && compact.Len() <= longest; i++ {
		if i < len(text) && (isUpper(text[i]) || isDigit(text[i])) {
			compact.WriteByte(text[i])
			continue
		}
		if i < len(text) && text[i]-'a' < 26 {
			break
		}
		if compact.Len() >= shortest && passesMod97(compact.String()) && text[i-1] != ' ' {
			length = i
		}
		if i == len(text) || text[i] != ' ' || i%5 != 4 || compact.Len()%4 != 0 {
			break
		}
	}
	return length
}

func passesMod97(iban string) bool {
	remainder := 0
	for _, r := range iban[4:] + iban[:4] {
		if r <= '9' {
			remainder = (remainder*10 + int(r-'0')) % 97
		} else {
			remainder = (remainder*100 + int(r-'A') + 10) % 97
		}
	}
	return remainder == 1
}
