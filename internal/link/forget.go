package link

import (
	"maps"
	"slices"
)

// forget drops what is remembered of the rows before the given one.
func (l *Linker) forget(serial int) {
	old := func(t *turn) bool { return t.serial < serial }
	l.byReply.forget(old)
	l.byPrompt.forget(old)
	maps.DeleteFunc(l.byResponseID, func(_ idHash, t *turn) bool { return old(t) })
	maps.DeleteFunc(l.declared, func(_ idHash, end declaredEnd) bool { return end.serial < serial })
	idle := func(th *thread) bool { return old(th.recent[len(th.recent)-1]) }
	for name, th := range l.threads {
		th.children = slices.DeleteFunc(th.children, idle)
		if idle(th) {
			delete(l.threads, name)
			delete(l.sessionOfAgent, name.agent)
		}
	}
}
