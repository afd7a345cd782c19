//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// failingCommand stands in for a command. It logs its arguments, and dies as if killed if they match the pattern $FAIL.
const failingCommand = `#!/bin/sh
echo "$*" >> "$CALLS"
case "$*" in $FAIL) kill -9 $$ ;; esac
exec "$BUILT/${0##*/}" "$@"
`

// mockSbatch runs a job's tasks at once, and keeps its state in $JOBS/ID. Like Slurm, it succeeds whatever becomes of the job.
const mockSbatch = `#!/bin/bash
tasks=1-1 needs= unsatisfied=PENDING answer='Submitted batch job %s\n'
while [ $# -gt 0 ]; do
	case $1 in
	--parsable) answer='%s;cluster\n' ;;
	--array=*) tasks=${1#*=} ;;
	--dependency=afterok:*) needs=$(cat "$JOBS/${1#*:}") || exit 1 ;;
	--kill-on-invalid-dep=yes) unsatisfied=CANCELLED ;;
	--wrap) script=$2; shift ;;
	*) echo "sbatch: unknown option $1" >&2; exit 1 ;;
	esac
	shift
done
id=$(($(ls "$JOBS" | wc -l) + 1)) state=COMPLETED
if [ "${needs:-COMPLETED}" != COMPLETED ]; then
	state=$unsatisfied
else
	for task in $(seq "${tasks%-*}" "${tasks#*-}"); do
		SLURM_ARRAY_TASK_ID=$task sh -c "$script" >&2 || state=FAILED
	done
fi
echo $state > "$JOBS/$id"
printf "$answer" $id
`

// A recipeRun is a directory in which a script of the manual runs with stand-ins on its PATH.
type recipeRun struct {
	t   *testing.T
	dir string
}

func newRecipeRun(t *testing.T) recipeRun {
	r := recipeRun{t, t.TempDir()}
	for _, name := range []string{"bin", "jobs"} {
		if err := os.Mkdir(filepath.Join(r.dir, name), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

// write has a shell make the file: a child forked while this process had a script open would make it "text file busy".
func (r recipeRun) write(name, content string) {
	cmd := exec.Command("sh", "-c", `cat > "$0" && chmod +x "$0"`, filepath.Join(r.dir, name))
	cmd.Stdin = strings.NewReader(content)
	if err := cmd.Run(); err != nil {
		r.t.Fatal(err)
	}
}

// read returns the content of the files that match a pattern.
func (r recipeRun) read(pattern string) string {
	names, _ := filepath.Glob(filepath.Join(r.dir, pattern))
	var all bytes.Buffer
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			r.t.Fatal(err)
		}
		all.Write(content)
	}
	return all.String()
}

func (r recipeRun) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

func (r recipeRun) sh(script, fail string) (string, error) {
	built := filepath.Join(buildDir, "plain")
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = r.dir
	cmd.Env = []string{
		"PATH=" + filepath.Join(r.dir, "bin") + ":" + built + ":" + os.Getenv("PATH"), "HOME=" + r.dir, "LC_ALL=C",
		"BUILT=" + built, "CALLS=" + filepath.Join(r.dir, "calls"), "JOBS=" + filepath.Join(r.dir, "jobs"), "FAIL=" + fail,
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// newSchedulerRun also returns the sorted table that the recipe must give.
func newSchedulerRun(t *testing.T, input, separator string) (_ recipeRun, sorted string) {
	if err := buildMentioned("xsort rawcat"); err != nil {
		t.Fatal(err)
	}
	const regions, rows = 37, 1000
	header := "id" + separator + "region\n"
	table, byRegion := header, make([]string, regions)
	for id := range rows {
		region := id * id % regions
		row := fmt.Sprintf("%d%sr%02d\n", id, separator, region)
		table += row
		byRegion[region] += row
	}
	r := newRecipeRun(t)
	r.write(input, table)
	r.write("bin/xsort", failingCommand)
	return r, header + strings.Join(byRegion, "")
}

func (r recipeRun) checkSucceeded(sorted string) {
	if got, err := r.sh("rawcat out", ""); got != sorted || !r.exists("out/_SUCCESS") || r.exists("work") {
		r.t.Errorf("out lacks _SUCCESS, work is left, or out is not the sorted table: %v\n%.300s", err, got)
	}
}

// checkStopped checks that a task with the option fail ran, and that nothing of a later stage did.
func (r recipeRun) checkStopped(fail string) {
	calls := r.read("calls")
	ranStageTwo := strings.Contains(calls, "--part")
	if !strings.Contains(calls, fail) || ranStageTwo != strings.Contains(fail, "--part") || r.exists("out/_SUCCESS") {
		r.t.Errorf("the job did not stop at %q:\n%s", fail, calls)
	}
}

func TestParallelRecipe(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs GNU parallel")
	}
	t.Parallel()
	findProgram(t, "parallel")
	script := blocksRunBy(t, "docs/cluster.md")[0]
	for name, fail := range map[string]string{"success": "", "stage one fails": "--shard 03/", "stage two fails": "--part 03/"} {
		t.Run(name, func(t *testing.T) {
			r, sorted := newSchedulerRun(t, "sales.tsv", "\t")
			r.write("hosts", ":\n")
			output, err := r.sh(script, containing(fail))
			if (err != nil) != (fail != "") {
				t.Fatalf("%v\n%s", err, output)
			}
			if fail == "" {
				r.checkSucceeded(sorted)
				return
			}
			r.checkStopped(fail)
			if _, err := r.sh(script, ""); err == nil {
				t.Error("a retry ran among the files of the failed job")
			}
		})
	}
}

func TestSlurmRecipe(t *testing.T) {
	t.Parallel()
	script := blocksRunBy(t, "docs/cluster.md")[0]
	for _, c := range []struct{ name, fail, jobs string }{
		{"success", "", "COMPLETED COMPLETED COMPLETED"},
		{"the cuts fail", "--cuts", ""},
		{"stage one fails", "-o work/0003.raw", "FAILED CANCELLED CANCELLED"},
		{"stage two fails", "--part 3/", "COMPLETED FAILED CANCELLED"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, sorted := newSchedulerRun(t, "sales.csv", ",")
			r.write("bin/sbatch", mockSbatch)
			output, err := r.sh(script, containing(c.fail))
			if jobs := strings.Join(strings.Fields(r.read("jobs/*")), " "); jobs != c.jobs || (err != nil) != (c.jobs == "") {
				t.Fatalf("the jobs ended as %q, want %q: %v\n%s", jobs, c.jobs, err, output)
			}
			if c.fail == "" {
				r.checkSucceeded(sorted)
			} else {
				r.checkStopped(c.fail)
			}
		})
	}
}

// containing returns the shell pattern for arguments that contain text. For no text, it matches no call.
func containing(text string) string {
	if text == "" {
		return ""
	}
	return "*" + text + "*"
}

// TestRecipeScriptsStopAtAFailure kills each command of each script in turn. TestDocs checks their results.
func TestRecipeScriptsStopAtAFailure(t *testing.T) {
	t.Parallel()
	const dieAtCall = "#!/bin/sh\necho >> \"$CALLS\"\n[ $(wc -l < \"$CALLS\") -ne $FAIL ] || kill -9 $$\n"
	page := pages(t)["docs/recipes.md"]
	scripts := regexp.MustCompile(`(?s)cat > (\w+\.sh) <<'EOF'\n(.*?\n)EOF\n`).FindAllStringSubmatch(page, -1)
	if len(scripts) == 0 {
		t.Fatal("the page has no scripts")
	}
	command := regexp.MustCompile(`(?m)^[^#\n]*\b(` + strings.Join(commands, "|") + `) `)
	for _, script := range scripts {
		r := newRecipeRun(t)
		for _, name := range commands {
			r.write("bin/"+name, dieAtCall)
		}
		for n := range len(command.FindAllString(script[2], -1)) {
			r.write("calls", "")
			_, err := r.sh(script[2], fmt.Sprint(n+1))
			if calls := len(r.read("calls")); err == nil || calls != n+1 {
				t.Errorf("%s ran %d commands when number %d was killed, and ended with %v", script[1], calls, n+1, err)
			}
		}
	}
}
