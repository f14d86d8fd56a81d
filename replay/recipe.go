package replay

import (
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/traces"
)

// describeRecipe returns what it takes to run a workload on the host again. It returns nil unless the engine is
// launched and the workload has a recipe. A recipe has no place for replicas or headers, so a target with any has none.
func (h *host) describeRecipe(w *workload) *traces.Recipe {
	t := &h.target
	dir, err := filepath.Abs(t.Dir)
	if len(t.Command) == 0 || len(w.Recipe) == 0 || err != nil || howAddressed(t) != "" {
		return nil
	}
	secrets := &h.spec.Secrets
	recipe := &traces.Recipe{
		Stop:         secrets.Commands(t.Stop, t.Command, t.Env)[0],
		Model:        secrets.String(t.Model),
		Engine:       t.Engine,
		HasKey:       t.APIKey != "",
		Dir:          secrets.String(dir),
		ReadyTimeout: t.ReadyTimeout,
	}
	for _, setting := range w.Recipe {
		recipe.Workload = append(recipe.Workload, secrets.String(setting))
	}
	base := t.baseURL()
	if base.User == nil && base.RawQuery == "" && slices.Contains([]string{"", "/", "/v1", "/v1/"}, base.Path) {
		recipe.URL = base.Scheme + "://" + base.Host + base.Path
	}
	return recipe
}
