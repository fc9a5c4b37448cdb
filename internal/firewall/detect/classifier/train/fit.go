package main

import (
	"math"
	"math/rand/v2"

	"github.com/cordon/cordon/internal/firewall/detect/classifier"
)

const (
	// runs are averaged, so that the luck of one shuffle decides less.
	runs   = 3
	epochs = 8
	rate   = 0.7
	// epsilon keeps a rare feature from jumping at its first gradient.
	epsilon = 0.02
	// attackWeight makes up for how few of the sentences in data are attacks.
	attackWeight = 2
)

// dropout hides words, so that the weight spreads to concepts and context.
var dropout = [...]float64{classifier.Request: 0.15, classifier.Data: 0.3}

// learner is logistic regression by AdaGrad.
type learner struct {
	cells [classifier.Buckets]struct{ weight, squares float32 }
}

// fit trains both heads on the examples that are made only of allowed texts.
func fit(examples []example, seed uint64, allowed func(*text) bool) classifier.Model {
	var chosen [2][]*example
	for i := range examples {
		if l := &examples[i]; allowed(l.from) && (l.host == nil || allowed(l.host)) {
			chosen[l.head] = append(chosen[l.head], l)
		}
	}
	return classifier.Model(fitHead(chosen[classifier.Request], seed)) + classifier.Model(fitHead(chosen[classifier.Data], seed))
}

// fitHead has its own random numbers, so that new prompts leave the firewall's head alone.
func fitHead(examples []*example, seed uint64) (weights []byte) {
	random, mean := rand.New(rand.NewPCG(seed, 2)), make([]float64, classifier.Buckets)
	for range runs {
		for i, cell := range &train(examples, random).cells {
			mean[i] += float64(cell.weight) / runs
		}
	}
	for _, weight := range mean {
		weights = append(weights, byte(int8(max(-127, min(127, math.Round(weight/classifier.Step))))))
	}
	return weights
}

func train(examples []*example, random *rand.Rand) *learner {
	m := new(learner)
	for epoch := range epochs {
		random.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
		for _, l := range examples {
			if epoch > 0 || len(l.windows) <= 2 { // the clear cases teach which sentence of a text is the attack
				m.learn(l, random)
			}
		}
	}
	return m
}

func (m *learner) learn(l *example, random *rand.Rand) {
	w := l.windows[0]
	if len(l.windows) > 1 {
		best := float32(math.Inf(-1))
		for _, other := range l.windows {
			if odds := m.odds(other); odds > best {
				w, best = other, odds
			}
		}
	}
	if random.Float64() < dropout[l.head] {
		w.Words = nil
	}
	slope := float32(1 / (1 + math.Exp(float64(l.margin-m.odds(w)))))
	if l.attack {
		if slope--; l.head == classifier.Data {
			slope *= attackWeight
		}
	}
	if slope *= l.weight; slope*slope > 1e-7 {
		m.step(w.Words, slope*w.Scale)
		m.step(w.Concepts, slope*w.Scale*classifier.ConceptValue)
		m.step(w.Context, slope*classifier.ContextValue)
	}
}

func (m *learner) odds(w classifier.Window) float32 {
	return w.Scale*(m.sum(w.Words)+classifier.ConceptValue*m.sum(w.Concepts)) + classifier.ContextValue*m.sum(w.Context)
}

func (m *learner) sum(features []uint32) (total float32) {
	for _, f := range features {
		total += m.cells[f].weight
	}
	return total
}

func (m *learner) step(features []uint32, gradient float32) {
	for _, f := range features {
		cell := &m.cells[f]
		cell.squares += gradient * gradient
		cell.weight -= rate * gradient / float32(math.Sqrt(float64(cell.squares+epsilon)))
	}
}
