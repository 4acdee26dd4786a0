package systemtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/internal/results"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// startControlPlane starts one on the loopback address, without nodes, and points KUBECONFIG to it.
func startControlPlane(t *testing.T) {
	dir := t.TempDir()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalECPrivateKey(key)
	write(t, dir, "accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	token := rand.Text()
	write(t, dir, "tokens.csv", token+",admin,1,system:masters\n")
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))

	specs := map[string]environment.Service{
		"etcd": {
			Command: strings.Fields(`etcd --data-dir={data} --listen-client-urls=http://{addr} --advertise-client-urls=http://{addr}
				--listen-peer-urls=http://127.0.0.1:0 --unsafe-no-fsync`),
			ReadyURL: "http://{addr}/health",
		},
		"api": {
			Init: []string{"sh", "-ec", `kubectl config set-cluster local --server=https://{addr} --certificate-authority={data}/apiserver.crt
				kubectl config set-credentials admin --token=` + token + `
				kubectl config set-context local --cluster=local --user=admin
				kubectl config use-context local`},
			Command: []string{"sh", "-c", strings.Join(strings.Fields(`exec kube-apiserver --etcd-servers=http://$DETENT_ETCD_ADDR
				--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port={port} --cert-dir={data}
				--token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=test
				--service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key`), " ")},
			Ready:   []string{"sh", "-c", "test -e {data}/apiserver.crt && kubectl get --raw=/readyz"},
			Timeout: "3m", StopSignal: "KILL",
		},
		"controllers": {
			Command: strings.Fields(`kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
				--controllers=job-controller,serviceaccount-controller`),
			Ready:   strings.Fields("kubectl get serviceaccount default"),
			Timeout: "3m",
		},
	}
	_, services, err := environment.Start(t.Context(), []string{"etcd", "api", "controllers"}, specs,
		environment.Options{Root: dir, Registry: dir, Env: append(os.Environ(), "KUBECACHEDIR="+dir)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(services.Stop)
	t.Setenv("KUBECACHEDIR", dir)
}

type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Containers []struct {
			Command []string
			Env     []struct {
				Name, Value string
				ValueFrom   *struct{ FieldRef struct{ FieldPath string } }
			}
		}
	}
}

func podsOf(t *testing.T, job string, count int) []pod {
	run(t, 0, ".", "kubectl", "wait", "--timeout=3m", fmt.Sprintf("--for=jsonpath={.status.active}=%d", count), "job/"+job)
	var list struct{ Items []pod }
	if err := json.Unmarshal([]byte(run(t, 0, ".", "kubectl", "get", "pods", "-o=json", "-l=job-name="+job)), &list); err != nil || len(list.Items) != count {
		t.Fatalf("%s has %d pods, %v; want %d", job, len(list.Items), err, count)
	}
	return list.Items
}

// runHere does the kubelet's part, with a directory for the volume, and returns the exit status.
func (p pod) runHere(t *testing.T, project, volume string) int {
	container := p.Spec.Containers[0]
	cmd := command(t, project, container.Command...)
	cmd.Env, cmd.Stdout, cmd.Stderr = os.Environ(), t.Output(), t.Output()
	for _, v := range container.Env {
		if v.ValueFrom != nil { // metadata.labels['name']
			v.Value = p.Metadata.Labels[strings.Split(v.ValueFrom.FieldRef.FieldPath, "'")[1]]
		}
		cmd.Env = append(cmd.Env, v.Name+"="+strings.Replace(v.Value, "/results", volume, 1))
	}
	_ = cmd.Run()
	return cmd.ProcessState.ExitCode()
}

func verdicts(t *testing.T, path string) map[string]results.Status {
	runs, err := results.ReadAll([]string{path})
	if err != nil {
		t.Fatal(err)
	}
	merged, found := results.MergeParts(runs), map[string]results.Status{}
	if merged.Problems != nil {
		t.Error(merged.Problems)
	}
	for _, p := range merged.Packages {
		for _, test := range p.Tests {
			found[test.Name] = test.Status
		}
	}
	return found
}

func TestKubernetesJobShardsTheSuite(t *testing.T) {
	install(t, "DETENT_KUBERNETES_TESTS", "etcd, kube-apiserver, kube-controller-manager and kubectl")
	startControlPlane(t)
	project, volume := t.TempDir(), t.TempDir()
	source := "package m\nimport \"testing\"\nfunc TestFails(t *testing.T) { t.Fail() }\nfunc TestSkips(t *testing.T) { t.Skip() }\n"
	for i := range 20 {
		source += fmt.Sprintf("func Test%d(*testing.T) {}\n", i)
	}
	write(t, project, "m_test.go", source)
	write(t, project, "go.mod", "module example.com/m\ngo 1.27\n")

	run(t, 0, project, "detent", "ci", "kubernetes", "-shards=3", "-image=example.com/tests")
	run(t, 0, project, "kubectl", "create", "--validate=strict", "-f", "detent-job.yml")
	failed := 0
	for _, p := range podsOf(t, "detent-test", 3) {
		failed += p.runHere(t, project, volume)
	}
	if status := podsOf(t, "detent-merge", 1)[0].runHere(t, project, volume); failed != 1 || status != 1 {
		t.Errorf("the shards' statuses add up to %d and the merge's is %d; want 1 and 1", failed, status)
	}
	wantIn(t, read(t, volume, "junit.xml"), `tests="22"`)

	run(t, 1, project, "detent", "test", "-results=whole.json", "./...")
	if got, want := verdicts(t, volume), verdicts(t, filepath.Join(project, "whole.json")); len(want) != 22 || !maps.Equal(got, want) {
		t.Errorf("the shards merge to %v, want %v", got, want)
	}
}
