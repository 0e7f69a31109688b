# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash
# Finding waf, which Debian does not package, and building with it.

TOOLS=$TOP/.tools

# Sets WAF: from PATH, else conda-forge, else PyPI's waflib pinned by hash.
find_waf() {
	local found client
	if found=$(command -v waf); then
		WAF=("$found")
		return
	fi
	mkdir -p "$TOOLS"
	if [[ ! -e $TOOLS/waf/bin/waf && ! -e $TOOLS/waflib/waflib ]]; then
		for client in micromamba mamba conda; do
			if command -v $client >/dev/null; then
				say "fetching waf from conda-forge"
				$client create -q -y -p "$TOOLS/waf" --no-deps --override-channels \
					-c conda-forge waf=2.1 >&2 || say "$client failed; trying PyPI"
				break
			fi
		done
	fi
	if [[ -e $TOOLS/waf/bin/waf ]]; then
		WAF=("$PYTHON" "$TOOLS/waf/bin/waf")
		return
	fi
	if [[ ! -e $TOOLS/waflib/waflib ]]; then
		say "fetching waflib from PyPI"
		need_packages python3-pip ca-certificates
		"$PYTHON" -m pip install -q --no-deps --require-hashes --root-user-action=ignore \
			--target "$TOOLS/waflib" -r "$TOP/scripts/requirements-waf.txt" >&2 ||
			die "could not fetch waf; put one on PATH"
	fi
	WAF=("$PYTHON" "$TOP/scripts/lib/waflib_main.py" "$TOOLS/waflib")
}

# Runs waf on $BUILD alone, leaving no lock file in the source tree.
run_waf() {
	find_waf
	mkdir -p "$BUILD"
	(
		cd "$BUILD" || exit
		NO_LOCK_IN_TOP=1 NO_LOCK_IN_RUN=1 flock "$BUILD" \
			"${WAF[@]}" --top="$TOP" --out="$BUILD" "$@"
	)
}

quiet_waf() {
	local output
	output=$(run_waf "$@" 2>&1) || {
		grep -v '^\[ *[0-9]*/[0-9]*\]' <<<"$output" >&2
		exit 1
	}
	grep -vE "^(\[ *[0-9]+/[0-9]+\]|Waf: |'[a-z]+' finished|Checking |Setting |Samba |$)" \
		<<<"$output" >&2 || true
}

# Configures again when the rules, the options or the machine's libldb have changed.
configure() {
	local state
	need_packages "${BUILD_PACKAGES[@]}"
	state=$(cksum "$TOP/wscript" "$(pkg-config --variable=libdir ldb)/libldb.so")
	state+=" $* ${CC:-} ${CFLAGS:-}"
	if [[ ! -e $BUILD/configured || $(<"$BUILD/configured") != "$state" ]]; then
		quiet_waf configure "$@"
		echo "$state" >"$BUILD/configured"
	fi
}

build() {
	local parts="$*"
	if [[ $parts =~ unit|fuzz ]]; then
		need_packages "${C_TEST_PACKAGES[@]}"
	fi
	configure ${WERROR:+--werror}
	say "building $parts"
	quiet_waf build --parts="${parts// /,}"
}

# Copies the waf that this checkout fetched, so that a copy of the tree need not fetch one.
lend_waf() {
	local tool
	find_waf
	mkdir -p "$1/.tools"
	for tool in waf waflib; do
		if [[ -d $TOOLS/$tool ]]; then
			cp -a "$TOOLS/$tool" "$1/.tools"
		fi
	done
}
