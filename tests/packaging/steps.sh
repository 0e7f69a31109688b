# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash
# Steps on a DC in Samba's usual places. ./run test-packages runs them in a throwaway chroot.
set -Eeuo pipefail
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

if [[ ${BASH_SOURCE[0]} != /srv/steps.sh ]]; then
	echo "this would replace the machine's Samba setup; use ./run test-packages" >&2
	exit 1
fi

export DEBIAN_FRONTEND=noninteractive PATH=/usr/local/bin:$PATH
ADDRESS=127.77.$((RANDOM % 250 + 1)).$((RANDOM % 250 + 1))
PASSWORD=Lab.only-Passw0rd

step() {
	echo "== $*"
}

apt_get() {
	local output
	if ! output=$(apt-get -qq -y --no-install-recommends "$@" 2>&1); then
		echo "$output" >&2
		return 1
	fi
	echo "$output"
}

# Picks what the package's scripts said out of dpkg's output.
our_lines() {
	sed -n 's/^ldb-fast: //p' | tr -d '\r'
}

provision() {
	step "provision a DC"
	rm /etc/samba/smb.conf
	samba-tool domain provision --realm=LAB.EXAMPLE.COM --domain=LAB --host-name=dc \
		--adminpass=$PASSWORD --dns-backend=NONE --host-ip=127.0.0.1 \
		--option="interfaces=$ADDRESS/8" --option="bind interfaces only=yes" \
		--option="server services=ldap" >/srv/provision.log 2>&1
	sed -i '/dns forwarder/d' /etc/samba/smb.conf
	printf '%s\n' '[global]' 'tls enabled = no' 'ldap server require strong auth = no' \
		>>/etc/samba/smb.conf
}

ask() {
	ldapsearch -LLL -x -H "ldap://$ADDRESS" -D administrator@lab.example.com -w $PASSWORD \
		-b CN=Users,DC=lab,DC=example,DC=com "$@"
}

start_samba() {
	samba --foreground --no-process-group --model=single </dev/null &
	samba_pid=$!
	for _ in {1..300}; do
		if ask -s base dn >/dev/null 2>&1; then
			return
		fi
		sleep 0.2
	done
	return 1
}

restart_samba() {
	kill "$samba_pid"
	wait "$samba_pid" || true
	start_samba
}

# Adds a user, and has the running server find it.
write_and_search() {
	samba-tool user add "$1" --random-password --mail-address="$1@example.com" >/dev/null
	[[ $(ask "(mail=$1*)" mail) == *"mail: $1@example.com"* ]]
}

# Prints a Python expression over `status`, which is what ldb-fast status --json prints.
from_status() {
	python3 -c "import ldb_fast; status = ldb_fast.status(); print($1)"
}

counter() {
	from_status "status['counters']['$1']"
}

expect_fast() {
	local before after
	write_and_search "$1"
	before=$(counter scoped_searches)
	ask "(mail=$1*)" mail >/dev/null
	after=$(counter scoped_searches)
	((after > before))
}

# expect_status CODE TEXT
expect_status() {
	local output code=0
	output=$(ldb-fast status) || code=$?
	echo "${output%%$'\n'*}"
	[[ $code == "$1" && $output == *"$2"* ]]
}

our_data() {
	find /var/lib/samba /var/cache/samba /dev/shm -name '*.fast*' -o -name 'ldb-fast*'
}

# From a fresh installation beside a running server, to an accelerated DC.
enable_and_use() {
	step "installing changed nothing"
	write_and_search ann
	expect_status 3 "not enabled"
	[[ -z $(our_data) ]]

	step "enable, and restart once"
	ldb-fast enable
	expect_status 1 "restart samba"
	restart_samba
	expect_fast bob
	# This build of Samba may be newer than any that the plug-in knows.
	ldb-fast accept
	restart_samba
	expect_all_modules

	step "dbcheck --reindex builds the indexes"
	rm /dev/shm/ldb-fast-*/*.store
	samba-tool dbcheck --reindex --option="ldb_fast:auto repair=no"
	ldb-fast verify
	expect_fast cat
	[[ $(our_data) == */dev/shm/ldb-fast-* ]]
}

use_after_upgrade() {
	step "the old server goes on with the old plug-in"
	grep -q 'ldb_fast\.so.* (deleted)$' "/proc/$samba_pid/maps"
	expect_fast dan
	restart_samba
	expect_fast eve
	ldb-fast verify
}

expect_gone() {
	step "nothing is left, and the DC runs on"
	write_and_search fay
	[[ -z $(our_data) && -z $(find /usr -name 'ldb_fast.so*' -o -path '*/bin/ldb-fast') ]]
	restart_samba
	write_and_search gus
	samba-tool dbcheck
}

# A search starts the repair of a store that is stale or outdated.
wait_for_repair() {
	for _ in {1..120}; do
		ask '(mail=ann*)' mail >/dev/null
		if [[ $(from_status '*{p["state"] for p in status["partitions"]}') == current ]]; then
			return
		fi
		sleep 0.5
	done
	return 1
}

# Does the running server page with our module, which bypasses Samba's?
pages_are_ours() {
	local before
	before=$(counter paged_batches)
	[[ $(ask -E pr=2/noprompt '(objectClass=user)' cn) == *"cn: ann"* ]] || exit
	(($(counter paged_batches) > before))
}

expect_all_modules() {
	expect_level 0 full
	pages_are_ours
}

# expect_level CODE LEVEL: the exit code of status, and the level of the running processes.
expect_level() {
	expect_status "$1" "Level:        $2"
}

# The running server leaves paging to Samba, whose backend judges what our index proposes.
expect_narrowing() {
	local before
	expect_level 0 narrow
	if pages_are_ours; then
		false
	fi
	write_and_search "$1"
	before=$(counter narrowed_searches)
	ask "(mail=$1*)" mail >/dev/null
	(($(counter narrowed_searches) > before))
}

# accept_new_code ADVICE: checks that dpkg's ADVICE is true, and follows it.
accept_new_code() {
	step "the indexes only narrow until Samba's new build is accepted"
	[[ $1 == *"only narrow"*"run: ldb-fast accept"* ]]
	expect_narrowing kim
	[[ $(ldb-fast accept) == *"restart samba" ]]
	expect_level 1 narrow
	restart_samba
}
