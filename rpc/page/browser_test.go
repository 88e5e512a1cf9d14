package page_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A browser is one tab of a headless Chromium. Any exception or refusal by the content policy fails its test.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func startChromium(t testing.TB) context.Context {
	t.Helper()
	path := ""
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	if path == "" && os.Getenv("CI") != "" {
		t.Fatal("chromium is not on PATH")
	} else if path == "" {
		t.Skip("chromium is not on PATH")
	}
	// The defaults are headless, with a new profile, no first run, no sync and no background networking.
	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2 * time.Minute),
	})...)
	t.Cleanup(release)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func openTab(t testing.TB, chromium context.Context, url string) browser {
	t.Helper()
	ctx, cancel := chromedp.NewContext(chromium)
	b := browser{t, ctx}
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	t.Cleanup(func() { cancel(); watching.Wait() })
	b.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url))
	return b
}

const patience = 30 * time.Second

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.texts("body"))
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// clickAndLoad waits for the document that the click loads. Chromium fails a script that is sent in between.
func (b browser) clickAndLoad(selector string) {
	b.t.Helper()
	b.do(func(ctx context.Context, _ *chromedp.Target) (chromedp.Void, error) {
		_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
		return chromedp.Void{}, err
	})
}

func (b browser) enter(selector, text string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).value = ''", selector)), chromedp.SendKeys(chromedp.CSS(selector), text))
}

// each gives a property of every element that matches and is on show.
func (b browser) each(selector, property string) []string {
	b.t.Helper()
	values, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](
		fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => String(e.%s))", selector, property)))
	if err != nil {
		b.t.Fatal(err)
	}
	return values
}

func (b browser) texts(selector string) string {
	return strings.Join(b.each(selector, "innerText"), "\n")
}

// see waits until the elements that match show each of the texts.
func (b browser) see(selector string, wanted ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		got := b.texts(selector)
		if !slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(got, text) }) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s should show %q, but shows %q. The page says:\n%s", selector, wanted, got, b.texts("body"))
		}
	}
}

func (b browser) expectNodes(selector string, want ...string) {
	b.t.Helper()
	if got := b.each(selector, "dataset.node"); !slices.Equal(got, want) {
		b.t.Errorf("%s: got %q, want %q", selector, got, want)
	}
}

// shoot saves a screenshot, if the test was run with -screenshots.
func (b browser) shoot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	// A capture just after a change of scale can have tiles that are not yet painted.
	b.do(chromedp.EmulateViewport(1440, 900, chromedp.EmulateScale(1.5)), chromedp.Sleep(3*time.Second))
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(*screenshots+"/"+name+".png", image, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func waitFor(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.WaitReady(chromedp.CSS(selector))
}

func setValue(selector, value string) chromedp.Action[chromedp.Void] {
	return chromedp.SetValue(chromedp.CSS(selector), value)
}
