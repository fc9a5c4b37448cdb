package cloud

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c renewed[int]
		issued := 0
		for i, step := range []struct {
			after          time.Duration
			rejected, down bool
			want           int // 0 is an error
		}{
			{want: 1},
			{rejected: true, want: 1}, // too soon
			{after: time.Minute, want: 1},
			{rejected: true, want: 2},
			{after: 56 * time.Minute, down: true, want: 2}, // due, but still valid
			{after: 5 * time.Minute, down: true},
			{after: time.Minute, want: 3},
		} {
			time.Sleep(step.after)
			got, err := c.get(t.Context(), func(int) bool { return step.rejected }, func(context.Context) (int, time.Time, error) {
				if step.down {
					return 0, time.Time{}, errors.New("down")
				}
				issued++
				return issued, time.Now().Add(time.Hour), nil
			})
			if (err != nil) != (step.want == 0) || err == nil && got != step.want {
				t.Errorf("step %d: got %d, %v", i, got, err)
			}
		}
	})
}
