package bench

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Save writes the report to dir as bench.md, its table as table.md and its chart as
// bench.svg. It first takes in the results that earlier runs saved there and this
// one did not repeat, so that runs on several upstreams give one table.
func (r *Report) Save(dir string) error {
	const store = "results.gob"
	earlier, err := loadResults(filepath.Join(dir, store))
	if err != nil {
		return err
	}
	r.results = merge(earlier, r.results)
	var saved bytes.Buffer
	if err := gob.NewEncoder(&saved).Encode(r.results); err != nil {
		return err
	}
	for name, text := range map[string]string{store: saved.String(), "bench.md": r.Markdown(), "table.md": r.table() + "\n", "bench.svg": r.Chart()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}

func loadResults(path string) (results []*result, err error) {
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&results); err != nil {
		return nil, fmt.Errorf("%s does not hold results of this version, so remove it: %w", path, err)
	}
	return results, nil
}

// merge puts each later result in the place of the one that it repeats, or at the end.
func merge(results, later []*result) []*result {
	for _, res := range later {
		if i := slices.IndexFunc(results, func(old *result) bool { return old.name() == res.name() }); i >= 0 {
			results[i] = res
		} else {
			results = append(results, res)
		}
	}
	return results
}
