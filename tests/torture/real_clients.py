# SPDX-License-Identifier: LGPL-3.0-or-later
"""An ordinary day for each client program. Each asserts that the program got its answers.

SSSD and winbind make up their own searches. Postfix and Dovecot send the filter that they
are given, so theirs are the usual ones for Active Directory.
"""

from faults.rig.waiting import wait_until
from ldb_fast.bench.rows import ENABLED
from ldb_fast.lab.company import BUSY_USER
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, DOMAIN, REALM
from ldb_fast.lab.directory import READER, USER_PASSWORD, principal

from .host import ADMIN, DNS_DOMAIN
from .member import DC


def names_and_tickets(member, company):
    for name in (company.computers[0], "anything.apps"):
        assert "198.18." in member.output_of("getent", "ahostsv4", f"{name}.{DNS_DOMAIN}.")
    assert member.run("getent", "hosts", f"missing.{DNS_DOMAIN}.", check=False).returncode == 2
    for user in (READER, BUSY_USER):
        member.run("kinit", user, stdin=f"{USER_PASSWORD}\n")
        member.run("kvno", f"ldap/{DC}", f"cifs/{DC}")
    assert "not found" in member.run("kinit", "nobody", check=False).stderr


def adcli(member, company):
    def as_admin(verb, *arguments):
        login = (f"--domain={DNS_DOMAIN}", "--login-user=Administrator", "--stdin-password")
        return member.output_of("adcli", verb, *login, *arguments, stdin=ADMIN_PASSWORD)

    assert f"domain-controller = {DC}" in member.output_of("adcli", "info", DNS_DOMAIN)
    as_admin("join")
    member.run("adcli", "testjoin")
    member.run("adcli", "update", "--computer-password-lifetime=0")
    assert "MEMBER$" in as_admin("show-computer")
    as_admin("create-user", "temporary")
    as_admin("add-member", "team0", "temporary")
    as_admin("remove-member", "team0", "temporary")
    as_admin("delete-user", "temporary")


def sssd(member, company):
    """Uses the keytab that `adcli` left. Maps ids from SIDs, then takes them from the directory."""
    person = company.people[1]

    def running(*settings):
        member.write(
            "/etc/sssd/sssd.conf",
            *("[sssd]", "services = nss", f"domains = {DNS_DOMAIN}"),
            *("[nss]", "memcache_timeout = 0", "enum_cache_timeout = 1"),
            *(f"[domain/{DNS_DOMAIN}]", "id_provider = ad", "dyndns_update = false", *settings),
            mode=0o600,
        )
        for cache in member.namespace.outside("/var/lib/sss/db").glob("*"):
            cache.unlink()
        return member.daemon("sssd", "--interactive", ready=("getent", "passwd", "user0"))

    with running():
        assert "staff" in member.output_of("id", person.name)
        assert "share" in member.output_of("id", BUSY_USER)
        assert "user" in member.output_of("getent", "group", "team1")
        assert "user" in member.output_of("getent", "group", "share2")
        assert "user2:" in member.output_of("getent", "passwd", principal("user2"))
        assert member.run("getent", "passwd", "missing", check=False).returncode == 2
    with running("ldap_id_mapping = false", "auto_private_groups = true"):
        assert f"{person.name}:" in member.output_of("getent", "passwd", person.uid_number)
    with running(
        "enumerate = true",
        "ldap_enumeration_refresh_timeout = 2",
        "ldap_enumeration_refresh_offset = 0",
    ):
        wait_until(lambda: "user9:" in member.output_of("getent", "passwd"), "the listing", pause=1)
        as_admin = ("-H", f"ldap://{DC}", ADMIN)
        member.tool("user", "create", "late", "--random-password", *as_admin)
        wait_until(lambda: "late:" in member.output_of("getent", "passwd"), "a refresh", pause=1)


def winbind(member, company):
    member.write(
        "/etc/samba/smb.conf",
        *("[global]", "security = ads", f"realm = {REALM}", f"workgroup = {DOMAIN}"),
        *("netbios name = FILES", "winbind expand groups = 2", "winbind use default domain = yes"),
        *("idmap config * : range = 3000-7999", f"idmap config {DOMAIN} : backend = rid"),
        f"idmap config {DOMAIN} : range = 10000-999999",
    )
    member.run("net", "ads", "join", ADMIN, "--no-dns-updates")
    with member.daemon("winbindd", "-F", "--no-process-group", ready=("wbinfo", "--ping-dc")):
        assert "user1" in member.output_of("wbinfo", "-u").split()
        assert "team1" in member.output_of("wbinfo", "-g").split()
        assert "user1:" in member.output_of("wbinfo", "-i", "user1")
        assert member.output_of("wbinfo", "-r", "user1").split()
        assert "user1," in member.output_of("wbinfo", "--group-info=staff")
        assert "user" in member.output_of("wbinfo", "--group-info=team1")
        member.run("wbinfo", "-a", f"{BUSY_USER}%{USER_PASSWORD}")
        member.run("wbinfo", "--check-secret")
        member.run("wbinfo", "--trusted-domains")


def postfix(member, company):
    person = company.people[10]
    member.run("useradd", "--system", "postfix")
    member.run("groupadd", "--system", "postdrop")
    member.write("/etc/postfix/main.cf", "compatibility_level = 3.6")
    member.write("/etc/postfix/dynamicmaps.cf", "ldap postfix-ldap.so dict_ldap_open")

    def look_up(key, *settings):
        member.write(
            "/etc/postfix/ad.cf",
            *(f"server_host = {DC}", "version = 3", f"search_base = {BASE_DN}"),
            *(f"bind_dn = {principal(READER)}", f"bind_pw = {USER_PASSWORD}", *settings),
        )
        return member.run("postmap", "-q", key, "ldap:/etc/postfix/ad.cf", check=False)

    addresses = "(|(mail=%s)(otherMailbox=%s)(proxyAddresses=smtp:%s))"
    people = (
        f"query_filter = (&(objectClass=person){addresses}{ENABLED})",
        "result_attribute = mail",
    )
    for key in (person.mail, f"{person.name}@example.net", f"{person.name}@example.org"):
        found = look_up(key, *people)
        assert found.stdout.strip() == person.mail, found.stderr
    missing = look_up("missing@example.com", *people)
    assert (missing.stdout, missing.stderr) == ("", "")
    found = look_up(
        "team1",
        *("query_filter = (&(objectClass=group)(cn=%s))", "result_attribute = mail"),
        "special_result_attribute = member",
    )
    assert found.stdout.count("@") >= len(company.teams[1].members), found.stderr


def dovecot(member, company):
    """Asks the global catalog, since Dovecot hangs on the referrals under the domain's root."""
    for user in ("dovecot", "dovenull"):
        member.run("useradd", "--system", user)
    account = f"(&(objectClass=user)(sAMAccountName=%n){ENABLED})"
    member.write(
        "/etc/dovecot/ad.conf",
        *(f"hosts = {DC}:3268", f"base = {BASE_DN}", "auth_bind = yes"),
        *(f"dn = {principal(READER)}", f"dnpass = {USER_PASSWORD}"),
        *(f"pass_filter = {account}", "pass_attrs = sAMAccountName=user"),
        *(f"user_filter = {account}", "user_attrs = mail=address"),
        *("iterate_filter = (&(objectClass=user)(mail=*))", "iterate_attrs = sAMAccountName=user"),
    )
    database = ("driver = ldap", "args = /etc/dovecot/ad.conf", "}")
    member.write(
        "/etc/dovecot/dovecot.conf",
        *("protocols =", "ssl = no", "log_path = /dev/stderr"),
        *("passdb {", *database, "userdb {", *database),
    )
    with member.daemon("dovecot", "-F", ready=("doveadm", "user", "user0")):
        assert company.people[1].mail in member.output_of("doveadm", "user", "user1")
        member.run("doveadm", "auth", "test", BUSY_USER, USER_PASSWORD)
        assert "user2" in member.output_of("doveadm", "user", "*").split()


PROGRAMS = (names_and_tickets, adcli, sssd, winbind, postfix, dovecot)
