//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A loadCase is an export as people save it, and the rows that a database must hold of it.
type loadCase struct {
	name, options, export string
	want                  [][]any
}

func loadCases() []loadCase {
	const types = "--types qty:num,amount:num "
	return []loadCase{
		{"quotes and line ends", types, "sep=,\nitem,qty,amount\n5\" nail,1,2.5\r\n6\" nail,2,\"\"\r\"a,\"\"b\"\"\nc\",3,4\n",
			[][]any{{`5" nail`, 1.0, 2.5}, {`6" nail`, 2.0, nil}, {"a,\"b\"\nc", 3.0, 4.0}}},
		{"CRLF with a stray LF", types, "\ufeffitem,qty,amount\r\né,1,1\nb,2,2\r\n", [][]any{{"é", 1.0, 1.0}, {"b", 2.0, 2.0}}},
		{"bare CR", types, "item,qty,amount\ra,1,1\rb,2,2\r", [][]any{{"a", 1.0, 1.0}, {"b", 2.0, 2.0}}},
		{"padded and ragged", types + "--ragged", "item, qty, amount\na, 1\n\\.\nb, 2, 3, \n", [][]any{{"a", 1.0, nil}, {`\.`, nil, nil}, {"b", 2.0, 3.0}}},
		{"null tokens and decimal commas", types + "--null NA --null amount=- --decimal-comma --thousands .",
			"item;qty;amount\n1,5 l;NA;1.234,50\n-;2;-\n", [][]any{{"1,5 l", nil, 1234.5}, {"-", 2.0, nil}}},
		{"the end-of-data mark", "--select item", "item,n\na,1\n\\.,2\nb,3\n", [][]any{{"a"}, {`\.`}, {"b"}}},
	}
}

// A database is what the recipe's line for it needs, and how to look at the result.
type database struct {
	client string
	run    string // runs the SQL in $SQL
	dump   string // the table as JSON, given its columns
}

// TestLoadingRecipe runs the lines of the manual against real databases.
func TestLoadingRecipe(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a database server")
	}
	t.Parallel()
	findProgram(t, "sqlite3")
	if err := buildMentioned("rawcat"); err != nil {
		t.Fatal(err)
	}
	env := startPostgres(t)
	steps := strings.Split(blocksRunBy(t, "docs/recipes.md")[0], "\n\n")
	for _, db := range []database{
		{"psql", `psql -At shop -c "$SQL"`, "select coalesce(json_agg(json_build_array(%s)), '[]') from sales"},
		{"sqlite3", `sqlite3 shop.db "$SQL"`, "select json_group_array(json_array(%s)) from sales"},
	} {
		load := steps[slices.IndexFunc(steps, func(step string) bool { return strings.Contains(step, db.client) })]
		for _, c := range loadCases() {
			t.Run(db.client+"/"+c.name, func(t *testing.T) { checkLoad(t, env, db, load, c) })
		}
	}
}

func checkLoad(t *testing.T, env []string, db database, load string, c loadCase) {
	dir := t.TempDir()
	shell := func(script, sql string) ([]byte, error) {
		cmd := exec.Command("bash", "-e", "-c", script) // without pipefail: the loader itself must notice
		cmd.Dir, cmd.Env = dir, append(slices.Clip(env), "SQL="+sql)
		return cmd.CombinedOutput()
	}
	must := func(script, sql string) []byte {
		output, err := shell(script, sql)
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return output
	}
	columns, definitions := "item, qty, amount", "item text, qty integer, amount numeric"
	if len(c.want[0]) == 1 {
		columns, definitions = "item", "item text"
		load = regexp.MustCompile(`"update .*"`).ReplaceAllString(load, "") // it has no numbers to mend
	}
	check := func(when string) {
		var got [][]any
		if err := json.Unmarshal(must(db.run, strings.Replace(db.dump, "%s", columns, 1)), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", when, diff)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "export.csv"), []byte(c.export), 0o600); err != nil {
		t.Fatal(err)
	}
	must(db.run, "drop table if exists sales; create table sales ("+definitions+")")
	must("rawcat export.csv -o sales.raw "+c.options+"\n"+load, "")
	check("after the load")

	// The rows of a cut file are all there, and only its end is missing. With no file at all, nothing is written.
	for _, damage := range []string{`head -c -1 sales.raw > cut; rm sales.raw; mkfifo sales.raw; cat cut > sales.raw & true`, "rm sales.raw"} {
		if output, err := shell(damage+"\n"+load, ""); err == nil {
			t.Errorf("the load succeeded after %q:\n%s", damage, output)
		}
		check("after a failed load")
	}
}

// findProgram also looks where Debian keeps PostgreSQL's server. Only outside CI may the program be missing.
func findProgram(t *testing.T, name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(paths) > 0 {
		return paths[len(paths)-1]
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed", name)
	return ""
}

// startPostgres starts a private server with the database "shop", and returns the environment that leads to it.
// It listens only on a socket in its own directory.
func startPostgres(t *testing.T) (env []string) {
	initdb, postgres := findProgram(t, "initdb"), findProgram(t, "postgres")
	findProgram(t, "psql")
	dir, err := os.MkdirTemp("", "pg") // the server's user must reach it, and a socket's path is short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	env = []string{
		"PATH=" + filepath.Join(buildDir, "plain") + ":" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C",
		"PGHOST=" + dir, "PGUSER=test", "PGCLIENTENCODING=UTF8", "PGOPTIONS=--client-min-messages=warning",
	}
	var log bytes.Buffer
	account := serverAccount(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &log, &log
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	if err := command(initdb, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync").Run(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, &log)
	}
	server := command(postgres, "-D", "data", "-k", dir, "-c", "listen_addresses=", "-F")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func() {
		_ = server.Process.Signal(syscall.SIGINT) // a fast shutdown
		_ = server.Wait()
	}
	t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		create := exec.Command("psql", "postgres", "-c", "create database shop")
		if create.Env = env; create.Run() == nil {
			return env
		}
	}
	stop()
	t.Fatalf("the server did not start:\n%s", &log)
	return nil
}

// serverAccount returns nil, or for root, whom PostgreSQL refuses, the user "nobody", and gives that one the directory.
func serverAccount(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	if err := os.Chown(dir, uid, gid); err != nil {
		t.Fatal(err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
