package key

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

// wantOrder checks a list such as "a < b = c" under a spec.
func wantOrder(t *testing.T, spec, list string) {
	t.Helper()
	e, words := mustEncoder(t, spec, decimal.Format{}), strings.Fields(list)
	for i := 2; i < len(words); i += 2 {
		a, b := mustKey(t, e, words[i-2], Text), mustKey(t, e, words[i], Text)
		if got := "<=>"[1+bytes.Compare(a, b)]; got != words[i-1][0] || e.Len(append(b, 0, 0)) != len(b) {
			t.Errorf("%s: %s %c %s", spec, words[i-2], got, words[i])
		}
	}
}

func TestLocalesHaveTheirAlphabets(t *testing.T) {
	const norwegian, serbian = "z < æ < ø < å", "cz < ča < ća < dz < dža < đa < lz < lja < бa < ва"
	for modifiers, list := range map[string]string{
		"nb_NO.UTF-8": norwegian, "no": norwegian, "nn": norwegian, "sr": serbian, "sr-Latn": serbian, "sr_RS.UTF-8@latin": serbian, "bs": serbian,
		"gl": "nz < ña", "de_DE@euro": "ä < b", "de-u-co-phonebk": "ad < ä < af", "sv-u-co-standard": "vz < wa", "sv-u-co-trad": "wa < vz",
		"fr-CA": "cote < côte < coté", "fr": "cote < coté < côte", "en-u-kb": "côte < coté", "en-u-kn": "a0b < a1 < a2 < a10",
		"nb-u-ks-level1": "a = A < z < å", "en-u-ks-identic": "e\u0301 < é", "en": "e\u0301 = é", "en-u-ka-shifted": "ab < a-c",
		"tr:nocase": "ISPARTA = ısparta < İzmir = izmir = I\u0307ZMİR", "az:nocase": "I = ı < i", "en:nocase": "I = i", "en-u-nu-latn": "a < B",
	} {
		wantOrder(t, "k:locale="+modifiers, list)
	}
}

func TestLocalesThatWouldBeIgnoredAreRefused(t *testing.T) {
	for _, tag := range strings.Fields("uz tk hsb ku az-Cyrl es-u-co-trad en-u-co-phonebk en-u-kf-upper en-u-kc ru-u-kr-cyrl en-u-ks-nonsense de-u-va-posix") {
		if got, err := ParseLocale(tag); !errors.Is(err, ErrUnsupported) || got != tag {
			t.Errorf("%s: got %q, %v", tag, got, err)
		}
	}
	if _, err := ParseLocale("de@collation=phonebook"); err == nil {
		t.Error("a modifier is ignored")
	}
}

func TestAddressesAreInOrder(t *testing.T) {
	wantOrder(t, "k:ip", "9.1.0.4 < 10.0.0.0/8 < 10.0.0.0/24 < 10.0.0.0 = ::ffff:10.0.0.0 < 10.0.0.0:80 < 10.0.0.0:443 < 255.255.255.255 < "+
		":: < ::1 = 0:0:0:0:0:0:0:1 < [::1]:80 < 2001:db8::9 < 2001:DB8::10 < fe80::1")
	wantOrder(t, "k:ip:desc", "::1 < 10.0.0.1 < 9.0.0.1")
	e := mustEncoder(t, "k:ip", decimal.Format{})
	for _, text := range []string{"10.0.0.0/8", "[::1]:80", "1.2.3.4"} {
		if got := e.Describe(0, mustKey(t, e, text, Text)); string(got) != text {
			t.Errorf("%s is described as %s", text, got)
		}
	}
	for _, text := range []string{"1.2.3", "1.2.3.256", "010.0.0.1", "fe80::1%eth0", "host", ":"} {
		if _, err := e.AppendValue(nil, 0, []byte(text), Text); err == nil {
			t.Errorf("%s is taken for an address", text)
		}
	}
}
