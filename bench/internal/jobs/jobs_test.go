package jobs

import "testing"

func TestEveryJobHasAnInputAndAReference(t *testing.T) {
	seen := map[string]bool{}
	for _, suite := range Suites {
		for _, job := range suite.Jobs {
			name := suite.Name + "/" + job.Name
			if seen[name] || len(job.Inputs()) == 0 || len(job.Reference().Pipeline(job, Settings{}).Stages) == 0 {
				t.Errorf("%s is repeated, or lacks an input or a reference", name)
			}
			seen[name] = true
		}
	}
}

func TestSelect(t *testing.T) {
	suites, err := Select([]string{"records", "h2o/q1*"})
	if err != nil || len(suites) != 2 || len(suites[0].Jobs) != 1 || len(suites[1].Jobs) != 2 {
		t.Errorf("selected %v, %v", suites, err)
	}
	if _, err := Select([]string{"core", "nothing"}); err == nil {
		t.Error("an unknown name passed")
	}
}
