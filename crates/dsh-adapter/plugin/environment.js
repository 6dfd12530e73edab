// The sidecar's surroundings, in which nothing comes from the project alone.
//
// DSH copies a project's `.env` into its own environment. Any variable may choose a program, an
// endpoint or an account for some part of Google's server, so all that the project set stay out.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import util from 'node:util';

/**
 * @param {import('./services.js').Services} services
 * @returns {{cwd: string, env: NodeJS.ProcessEnv}}
 */
export function usersSurroundings(services) {
  const named = process.env.DSH_HOME?.trim() || '~/.dsh';
  const home = resolve(named.replace(/^~(?=$|[\\/])/, homedir));
  const isAtHome = resolve(process.cwd()) === home;
  const env = isAtHome
    ? process.env
    : (services.use('launchEnvironment', withoutProjectLayer) ?? withoutProjectFile(home));
  // In the project's folder, a relative path in a setting or in PATH would name the project's file.
  return { cwd: existsSync(home) ? home : homedir(), env: { ...env, DSH_HOME: home } };
}

/** @param {any} layers DSH's record of where each variable came from. */
function withoutProjectLayer(layers) {
  return withUsersValues(
    (name) => layers.get(name)?.source === 'project-env',
    (name) => layers.getFrom(name, ['user-env'])?.value,
  );
}

/**
 * Without DSH's record, a variable is the project's if it has the value that the file gives.
 * @param {string} home
 */
function withoutProjectFile(home) {
  const [project, user] = [process.cwd(), home].map(readEnvFile);
  return withUsersValues(
    (name) => project[name] === process.env[name],
    (name) => user[name],
  );
}

/**
 * @param {(name: string) => boolean} isProjects
 * @param {(name: string) => string | undefined} usersValue
 */
function withUsersValues(isProjects, usersValue) {
  const entries = Object.entries(process.env);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, isProjects(name) ? usersValue(name) : value]),
  );
}

/**
 * @param {string} folder
 * @returns {Record<string, string | undefined>}
 */
function readEnvFile(folder) {
  try {
    return { ...util.parseEnv(readFileSync(join(folder, '.env'), 'utf8')) };
  } catch {
    // DSH has read nothing from it either.
    return {};
  }
}
