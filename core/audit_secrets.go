package core

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
)

// minSecret is the length below which a value would be found in any command.
const minSecret = 4

// knownSecrets are the values of the Secrets that a script has been given, and so may have put in a command.
type knownSecrets map[string]bool

// learn takes the values of a Secret, or of a list of them, in JSON.
func (k *knownSecrets) learn(raw []byte) {
	type secret struct{ Data map[string][]byte }
	var sent struct {
		secret
		Items []secret
	}
	if _ = json.Unmarshal(raw, &sent); *k == nil { // what has another shape has no values
		*k = knownSecrets{}
	}
	for _, item := range append(sent.Items, sent.secret) {
		for _, value := range item.Data {
			if text := strings.TrimSpace(string(value)); len(text) >= minSecret {
				(*k)[text], (*k)[base64.StdEncoding.EncodeToString(value)] = true, true
				(*k)[strings.ReplaceAll(text, "'", `'\''`)] = true // as it stands in quotes for sh
				quoted := strconv.Quote(text)                      // and in JSON
				(*k)[quoted[1:len(quoted)-1]] = true
			}
		}
	}
}

// hide replaces each stretch of text that any of them covers, where they overlap too.
func (k knownSecrets) hide(text string) string {
	covered := make([]bool, len(text))
	for secret := range k {
		for from := 0; ; from++ {
			found := strings.Index(text[from:], secret)
			if found < 0 {
				break
			}
			from += found
			for i := range len(secret) {
				covered[from+i] = true
			}
		}
	}
	var shown strings.Builder
	for i := range len(text) {
		if !covered[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			shown.WriteString("<secret>")
		}
	}
	return shown.String()
}
