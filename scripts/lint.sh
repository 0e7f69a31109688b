#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Checks format, lint, types and compiler warnings: of all the code, or of c, python or shell.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

VENV=$TOOLS/venv
failed=()

check() {
	say "$1"
	"${@:2}" || failed+=("$1")
}

make_venv() {
	local pins=$TOP/scripts/requirements-lint.txt
	if ! cmp -s "$pins" "$VENV/pins"; then
		say "installing ruff and mypy in $VENV"
		"$PYTHON" -m venv "$VENV"
		"$VENV/bin/pip" install -q -r "$pins"
		cp "$pins" "$VENV/pins"
	fi
}

tidy() {
	printf '%s\n' "$@" | grep '\.c$' | xargs -P "$(nproc)" -n 4 \
		clang-tidy --quiet -p "$BUILD" --extra-arg=-DLDB_FAST_TESTING 2>&1 |
		sed '/^[0-9]* warnings\? generated\.$/d'
}

warnings() (
	WERROR=1 build plugin python unit fuzz micro
)

lint_c() {
	local sources
	mapfile -t sources < <(find lib pblock modules python tests bench -name '*.[ch]' | sort)
	BUILD=$BUILD/lint
	check layers "$PYTHON" scripts/lib/layers.py .
	check clang-format clang-format --dry-run --Werror "${sources[@]}"
	check "compiler warnings" warnings
	check clang-tidy tidy "${sources[@]}"
}

lint_python() {
	make_venv
	check "ruff check" "$VENV/bin/ruff" check --quiet
	check "ruff format" "$VENV/bin/ruff" format --quiet --check
	check mypy "$VENV/bin/mypy" --no-error-summary
}

lint_shell() {
	local scripts
	mapfile -t scripts < <(grep -rlIE '^#!.*\b(ba)?sh$|^# shellcheck shell=' \
		run .ci scripts completion debian tests)
	check shellcheck shellcheck --external-sources "${scripts[@]}"
}

need_packages "${LINT_PACKAGES[@]}"
cd "$TOP" || exit
if (($# == 0)); then
	set -- shell python c
fi
for language in "$@"; do
	case $language in
	c) lint_c ;;
	python) lint_python ;;
	shell) lint_shell ;;
	*) die "$language: no such language; choose c, python or shell" ;;
	esac
done
((${#failed[@]} == 0)) || die "failed: $(IFS=,; echo "${failed[*]}")"
