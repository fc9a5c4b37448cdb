// Train makes the classifier's weights from a folder of corpora and the texts in
// data, and prints how models trained without a part of them do on that part.
//
//	go run ./internal/firewall/detect/classifier/train CORPORA
//
// The same folder and seed give the same weights.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	out := flag.String("o", "internal/firewall/detect/classifier/weights.bin", "the file to write")
	seed := flag.Uint64("seed", 1, "seeds planting and shuffling")
	evaluate := flag.Bool("evaluate", true, "print figures on left-out data")
	mistakes := flag.String("mistakes", "", "list the left-out mistakes of the rows whose name has this text")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "train: name one folder, with text, agent and benign inside it")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *out, *seed, *evaluate, *mistakes); err != nil {
		fmt.Fprintln(os.Stderr, "train:", err)
		os.Exit(2)
	}
}

func run(folder, out string, seed uint64, evaluate bool, mistakes string) error {
	texts, err := load(folder)
	if err != nil {
		return err
	}
	assignFolds(texts)
	examples := prepare(texts, seed)
	if evaluate {
		report(os.Stdout, texts, examples, seed, mistakes)
	}
	return os.WriteFile(out, []byte(fit(examples, seed, func(*text) bool { return true })), 0o644)
}
