package files

import "github.com/cordon/cordon/internal/contain/sandbox/notify"

func (b *Broker) legacyTraps() []notify.Trap     { return nil }
func (b *Broker) legacyReadTraps() []notify.Trap { return nil }
