package files

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAnUploadFromWindowsGetsTheUsualModes(t *testing.T) {
	local := fstest.MapFS{
		"folder": {Mode: fs.ModeDir | 0o777},
		"text":   {Mode: 0o666, Data: []byte("# no script")},
		"empty":  {Mode: 0o666},
		"script": {Mode: 0o666, Data: []byte("#!/bin/sh\n")},
		"binary": {Mode: 0o444, Data: []byte("\x7fELF\x02")},
	}
	for name, want := range map[string]fs.FileMode{
		"folder": fs.ModeDir | 0o755, "text": 0o644, "empty": 0o644, "script": 0o755, "binary": 0o755,
	} {
		info, err := local.Stat(name)
		must(t, err)
		content := strings.NewReader(string(local[name].Data))
		if got := withUnixMode(info, content, true).Mode(); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
		if got := withUnixMode(info, content, false).Mode(); got != info.Mode() {
			t.Errorf("%s, on another system: got %s, want %s", name, got, info.Mode())
		}
	}
}

func TestADownloadToWindowsMakesNoReadOnlyFile(t *testing.T) {
	stage, err := unpackOnWindows(t, nil, "key")
	must(t, err)
	if info, err := stage.root.Stat("key"); err != nil || info.Mode()&0o200 == 0 {
		t.Errorf("got %v and %v", info, err)
	}
}
