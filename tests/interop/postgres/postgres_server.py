"""A PostgreSQL server on loopback, in a scratch folder."""
import glob
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from databases import Database
from network import free_port, make_certificate

# The user `postgres` needs no password, and the others show each way to log in.
RULES = """host all postgres 127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 cert
host all all 127.0.0.1/32 scram-sha-256
"""


def program(name):
    return shutil.which(name, path=os.pathsep.join([*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True),
                                                    os.environ["PATH"]]))


class Postgres(Database):
    """A context manager. The server does not run as root, and so its folder is outside the tests' own."""

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="weir-postgres-")), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres?sslmode=disable"
        self.options = f'use = "postgres"; url = "{self.url}";'
        self.owner = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
        self.certificate, key = make_certificate(self.folder)
        self.client_certificate, self.client_key = make_certificate(self.folder, "certified")
        for path in (self.folder, key) if self.owner else ():
            shutil.chown(path, **self.owner)
        self.control("initdb", "--no-sync", "--auth=reject", "-U", "postgres", "-E", "UTF8", "--locale=C")
        (self.folder / "data/pg_hba.conf").write_text(RULES)
        with open(self.folder / "data/postgresql.conf", "a") as settings:
            settings.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                           f"ssl = on\nssl_cert_file = '{self.certificate}'\nssl_key_file = '{key}'\n"
                           f"ssl_ca_file = '{self.client_certificate}'\ntimezone = 'Asia/Tokyo'\n")
        self.start()
        return self

    def __exit__(self, *error):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def control(self, name, *arguments):
        subprocess.run([program(name), "-D", self.folder / "data", *arguments], cwd=self.folder, check=True,
                       stdout=subprocess.DEVNULL, **self.owner)

    def start(self):
        self.control("pg_ctl", "-l", self.folder / "log", "start")

    def stop(self):
        """As in a crash."""
        self.control("pg_ctl", "-m", "immediate", "stop")

    def freeze(self):
        """Stops weir's sessions and the acceptance of new ones. Gives the function that lets them go on."""
        processes = [pid for pid, in self.rows("SELECT pid FROM pg_stat_activity WHERE application_name = 'weir'")]
        processes.append(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        return lambda: [os.kill(process, signal.SIGCONT) for process in processes]

    def psql(self, sql):
        return [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, self.url]

    def execute(self, sql):
        done = subprocess.run(self.psql(sql), capture_output=True, env={**os.environ, "PGCLIENTENCODING": "UTF8"})
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def rows(self, sql):
        lines = self.execute(f"SELECT row_to_json(q) FROM ({sql}) q").split("\n")[:-1]
        return [json.loads(line, object_pairs_hook=lambda pairs: tuple(v for _, v in pairs)) for line in lines]

    def columns(self, table="t"):
        return dict(self.rows("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 "
                              f"AND attrelid = to_regclass('{table}') ORDER BY attnum"))
