package importer

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/reprise/reprise/traces"
)

const bailianBlockSize = 16

func init() {
	register(&format{
		name:      "Qwen-Bailian",
		marks:     func(o *object) bool { return o.lists("chat_id", "parent_chat_id") },
		newReader: newBailian,
	})
}

// bailian reads Qwen-Bailian's traces, whose sessions are chains of parent ids.
type bailian struct {
	*file
	// parents is followed only at the end, since a parent may come later in the file.
	parents map[string]string
}

func newBailian(f *file, marked *object) (recordReader, error) {
	b := &bailian{file: f, parents: map[string]string{}}
	roots := sync.OnceValue(b.findRoots)
	f.complete = func(row *traces.Row) { row.Order.Session = f.local("-" + roots()[row.Order.Session]) }
	return f.newGeneric(marked, preset{
		roles:         map[string]role{"chatid": noRole, "parentchatid": noRole, "type": noRole, "turn": noRole},
		timestampUnit: time.Second,
		blockSize:     bailianBlockSize,
		adjust:        b.linkChat,
	})
}

func (b *bailian) linkChat(d *draft) error {
	o := d.record
	o.need("chat_id")
	chat := asName(o.text("chat_id"))
	parent := asName(o.text("parent_chat_id"))
	if _, seen := b.parents[chat]; seen {
		o.fail(fmt.Errorf("chat_id %s is used twice", quoted(chat)))
	}
	if parent == "-1" || parent == "-1.0" {
		parent = ""
	}
	d.ID = b.local("-" + chat)
	d.Order.Session = chat
	if parent != "" {
		d.Order.DependsOn = []string{b.local("-" + parent)}
	}
	if o.err() == nil {
		b.parents[chat] = parent
	}
	return o.err()
}

// findRoots maps each chat to the first turn of its session, which may lie before the file.
func (b *bailian) findRoots() map[string]string {
	roots := make(map[string]string, len(b.parents))
	for chat := range b.parents {
		var path []string
		for ; roots[chat] == "" && b.parents[chat] != ""; chat = b.parents[chat] {
			path = append(path, chat)
			roots[chat] = chat // This ends a loop of parents.
		}
		root := cmp.Or(roots[chat], chat)
		for _, turn := range append(path, chat) {
			roots[turn] = root
		}
	}
	return roots
}
