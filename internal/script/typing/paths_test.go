package typing

import "testing"

func TestALoadIsResolvedByTheRulesOfItsSystem(t *testing.T) {
	for _, test := range []struct{ from, name, onWindows, elsewhere string }{
		{"ops/a.star", "../lib/./m.star", "lib/m.star", "lib/m.star"},
		{"ops/a.star", `lib\m.star`, "ops/lib/m.star", `ops/lib\m.star`},
		{"ops/a.star", "/lib/m.star", "/lib/m.star", "/lib/m.star"},
		{"ops/a.star", `C:\lib\m.star`, "C:/lib/m.star", `ops/C:\lib\m.star`},
		{"ops/a.star", "//server/share/m.star", "//server/share/m.star", "/server/share/m.star"},
		{"ops/a.star", `@std\job.star`, "@std/job.star", `@std\job.star`},
		{"C:a.star", "m.star", "C:m.star", "m.star"},
		{"C:/a.star", "../m.star", "C:/m.star", "m.star"},
		{"//server/share/a.star", "../m.star", "//server/share/m.star", "/server/m.star"},
		{"//?/C:/ops/a.star", "m.star", "//?/C:/ops/m.star", "/?/C:/ops/m.star"},
		{"//?/UNC/server/share/a.star", "../m.star", "//?/UNC/server/share/m.star", "/?/UNC/server/m.star"},
	} {
		for windows, want := range map[bool]string{true: test.onWindows, false: test.elsewhere} {
			if got, _ := resolveLoad(test.from, test.name, windows); got != want {
				t.Errorf("%s in %s, windows=%t: got %s, want %s", test.name, test.from, windows, got, want)
			}
		}
	}
}

func TestOnlyALoadWithNoRootOrLibraryIsRelative(t *testing.T) {
	for name, want := range map[string]bool{
		`lib\m.star`: true, "./@m.star": true, "@std/job.star": false, `\m.star`: false, "C:m.star": false,
	} {
		if _, got := resolveLoad("@ops/a.star", name, true); got != want {
			t.Errorf("%s: got %t, want %t", name, got, want)
		}
	}
}
