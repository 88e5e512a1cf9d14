// Package npmtest installs the npm packages that tests run against.
package npmtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Install puts packages, each as name@version, in a folder under the checkout's .tools, and returns it.
func Install(t testing.TB, name string, packages ...string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(source), "..", "..", ".tools", "npm", name)
	stamp, wanted := filepath.Join(dir, "installed"), strings.Join(packages, " ")
	if installed, _ := os.ReadFile(stamp); string(installed) == wanted {
		return dir
	}
	args := append([]string{"install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts"}, packages...)
	if output, err := exec.Command("npm", args...).CombinedOutput(); err != nil {
		t.Fatalf("npm, which comes with Node.js, could not install %s: %v\n%s", wanted, err, output)
	}
	if err := os.WriteFile(stamp, []byte(wanted), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}
