//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

// browser is a tab of headless Chromium. An exception in a page, or anything
// that its content security policy refuses, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	// expected is a part of the errors that the test provokes on purpose.
	expected []string
}

func (m *machine) browse(url string, expectedErrors ...string) *browser {
	t := m.t
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: install Debian's package chromium", err)
	}
	// Not the test's context, which ends before the clean-up that closes the browser.
	ctx, cancel := context.WithTimeout(context.Background(), 4*timeLimit)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.NoInheritEnv,
		chromedp.Env("HOME="+m.home, "PATH="+searchPath, "LANG=C.UTF-8"),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, expected: expectedErrors}
	b.resize(1100, 760)

	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				return
			}
			provoked := slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(message.Text, part) })
			if !provoked && (message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException) {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		chromedp.Cancel(ctx)
		closeTab()
		<-watched
	})
	b.do(chromedp.Navigate(url))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

// prefer sets the system's colour scheme.
func (b *browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
}

// until waits for a JavaScript expression to be true. In it, $ is querySelector,
// and each %s stands for one of texts, as a string.
func (b *browser) until(expression string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		expression = strings.Replace(expression, "%s", string(quoted), 1)
	}
	script := fmt.Sprintf("($ => Boolean((%s)))(selector => document.querySelector(selector))", expression)
	for end := time.Now().Add(timeLimit / 2); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		must(b.t, err)
		if done {
			return
		}
	}
	page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, page)
}

// sees waits until an element that selector finds shows text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.innerText.includes(%s))", selector, text)
}

// click uses the mouse on the first element that selector finds.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.until("$(%s)?.checkVisibility()", selector)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// pointAt returns the middle of an element, which it scrolls into view.
func (b *browser) pointAt(selector string) (x, y float64) {
	b.t.Helper()
	b.until("$(%s)?.checkVisibility()", selector)
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(e => {
		e.scrollIntoView({block: 'center'});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%q))`, selector)))
	must(b.t, err)
	return at[0], at[1]
}

// doubleClick clicks twice on one spot, as slowly as is worst: the second click comes
// once the first has made the expression done true.
func (b *browser) doubleClick(selector, done string) {
	b.t.Helper()
	x, y := b.pointAt(selector)
	b.do(chromedp.MouseClickXY(x, y))
	b.until(done)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.until("!$('button[aria-busy]')")
}

// openInNewTab clicks on a link with Ctrl held down.
func (b *browser) openInNewTab(selector string) *browser {
	b.t.Helper()
	x, y := b.pointAt(selector)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ButtonModifiers(chromedp.ModifierCtrl)))
	var id target.ID
	pollUntil(b.t, "a tab opens", func() bool {
		tabs, err := chromedp.Targets(b.ctx)
		must(b.t, err)
		for _, tab := range tabs {
			if tab.Type == "page" && !tab.Attached && strings.Contains(tab.URL, "/console/") {
				id = tab.TargetID
			}
		}
		return id != ""
	})
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithTargetID(id))
	b.t.Cleanup(closeTab)
	return &browser{t: b.t, ctx: ctx}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// look checks that the page fits a wide and a narrow window. If CORDON_SCREENSHOTS
// names a folder, it leaves pictures there.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"dark", "dark", 1100}, {"light", "light", 1100}} {
		b.prefer(view.scheme)
		b.resize(view.width, 760)
		b.until("scrollTo(0, 0), document.documentElement.scrollWidth <= innerWidth")
		if dir := os.Getenv("CORDON_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			must(b.t, err)
			must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+view.name+".png"), picture, 0o644))
		}
	}
}
