import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from './folder.mjs';

/** A certificate for `subject` from a new authority, and the setting that trusts it. */
export function certify(t, subject = 'IP:127.0.0.1') {
  const cwd = tempFolder(t, { 'openssl.cnf': '[req]\ndistinguished_name = name\n[name]\n' });
  const issue = (name, extra) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
    const command = `req -config openssl.cnf -x509 -days 2 -subj /CN=${name} ${key} -out ${name}.pem ${extra}`;
    execFileSync('openssl', command.split(' '), { cwd, stdio: 'pipe' });
  };
  issue('authority', '-addext basicConstraints=critical,CA:TRUE');
  issue('server', `-CA authority.pem -CAkey authority.key -addext subjectAltName=${subject}`);
  const tls = { key: readFileSync(join(cwd, 'server.key')), cert: readFileSync(join(cwd, 'server.pem')) };
  return { tls, trust: { NODE_EXTRA_CA_CERTS: join(cwd, 'authority.pem') } };
}
