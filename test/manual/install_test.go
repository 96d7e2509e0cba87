//go:build services

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/service"
)

// What any copy of Basalt, called $basalt, must do away from the checkout.
const tryDemo = `
	"${basalt[@]}" demo --once --documents 20000 >demo.txt
	test "$(grep -c '^Fresh: ' demo.txt)" = 4
`

// withGo returns a place that can also build: it has the user's environment, but for Basalt's settings.
func withGo(t *testing.T) *place {
	p := newPlace(t)
	own := p.env
	p.env = nil
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "BASALT_") {
			p.env = append(p.env, v)
		}
	}
	for _, v := range own {
		if strings.HasPrefix(v, "BASALT_") || strings.HasPrefix(v, "AWS_") {
			p.env = append(p.env, v)
		}
	}
	checkout, err := filepath.Abs(root)
	check(t, err)
	p.env = append(p.env, "CHECKOUT="+checkout, "BASALT_KEY_DIR="+filepath.Join(p.dir, "keys"))
	return p
}

func TestPackages(t *testing.T) {
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		service.Unavailable(t, "%v", err)
	}
	p := withGo(t)
	p.env = append(p.env, "ARCH="+runtime.GOARCH)
	p.run(t, `
		DIST=dist VERSION=1.2.3 "$CHECKOUT/packaging/dist.sh" linux/$ARCH
		cd dist
		test "$(sha256sum -c SHA256SUMS | grep -c OK)" = 2`)

	t.Run("archive", func(t *testing.T) {
		p.run(t, `
			tar xzf dist/basalt_1.2.3_linux_$ARCH.tar.gz
			cd basalt_1.2.3_linux_$ARCH
			basalt=./basalt`+tryDemo+`
			./basalt version | grep "^basalt 1.2.3 linux/$ARCH"
			test -s docs/getting-started.md -a -s LICENSE
			go version -m basalt | awk '$1 == "dep" { print $2 "@" $3 }' >modules
			test -s modules
			while read -r module; do grep -qF "======== $module " THIRD_PARTY_LICENSES; done <modules
			grep -qi codemirror THIRD_PARTY_LICENSES`)
	})

	// The package's scripts act only under dpkg's --root.
	t.Run("deb", func(t *testing.T) {
		p.run(t, `
			mkdir -p root/var/lib/dpkg root/var/lib/basalt/data root/etc
			dpkg() { PATH=$PATH:/usr/sbin:/sbin command dpkg --root="$PWD/root" --log=dpkg.log --force-not-root --force-script-chrootless "$@"; }
			enabled() { test -L root/etc/systemd/system/multi-user.target.wants/basalt.service; }
			dpkg --install dist/basalt_1.2.3_$ARCH.deb
			basalt=root/usr/bin/basalt`+tryDemo+`

			unit=root/lib/systemd/system/basalt.service
			sed "s|/usr/bin/|$PWD/root&|; s|/var/lib/|$PWD/root&|" $unit >basalt.service
			env "$(sed -n 's/^Environment=//p' basalt.service)" $(sed -n 's/^ExecStart=//p' basalt.service) &
			$basalt sql 'CREATE COLLECTION kept'
			kill $! && wait $!
			for variable in $(grep -o 'BASALT_[A-Z_]*' root/etc/default/basalt); do $basalt serve --help | grep -c "$variable"; done

			if command -v systemctl; then
				test -z "$(systemd-analyze verify --man=no --recursive-errors=no "$PWD/basalt.service" 2>&1 | tee /dev/stderr)"
				enabled
				dpkg --remove basalt
				if enabled; then exit 1; fi
				dpkg --install dist/basalt_1.2.3_$ARCH.deb
				enabled
			fi
			dpkg --purge basalt
			test ! -e $basalt -a -n "$(ls root/var/lib/basalt/data)"`)
	})
}

// TestClone follows the README in a clone of what is committed.
func TestClone(t *testing.T) {
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		t.Skip("this copy is not a git repository")
	}
	withGo(t).run(t, `
		git clone -q --depth 1 "file://$CHECKOUT" basalt
		cd basalt
		basalt=($(grep -o '^go run ./cmd/basalt' README.md))`+tryDemo)
}

// The scripts are loaded as the manual says. Zsh completes only in its line editor, so it gets a terminal.
func TestShellCompletions(t *testing.T) {
	for shell, script := range map[string]string{
		"fish": `"$SHELL" -c 'basalt completion fish | source
			complete -C "basalt re"; complete -C "basalt sql --format=c"; complete -C "basalt load t ord"'`,
		"zsh": `cat >try.zsh <<'END'
			zmodload zsh/zpty
			zpty z $SHELL -f
			zpty -w z 'autoload -U compinit; compinit -u; eval "$(basalt completion zsh)"'
			zpty -w z $'basalt re\t\C-aecho \C-e >>found'
			zpty -w z $'basalt sql --format=c\t\C-aecho \C-e >>found'
			zpty -w z $'basalt load t orders.n\t\C-aecho \C-e >>found'
			zpty -w z exit
			zpty -r z >/dev/null
END
			TERM=xterm "$SHELL" -f try.zsh; cat found`,
	} {
		t.Run(shell, func(t *testing.T) {
			program, err := exec.LookPath(shell)
			if err != nil {
				program = service.Conda(t, shell, shell)
			}
			p := newPlace(t)
			p.env = append(p.env, "SHELL="+program)
			out := p.run(t, script)
			for _, want := range []string{"restore", "--format=csv", "orders.ndjson"} {
				if !strings.Contains(out, want) {
					t.Errorf("%s is not in:\n%s", want, out)
				}
			}
		})
	}
}
