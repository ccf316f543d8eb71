// The tests and linters of a Maven build, and the tests of a Gradle build.

import { posix } from "node:path";
import type { Finder, Project } from "./project.js";

export const gradleFiles = ["build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"];

/** Maven plugins that rewrite sources during a build: the goal that does so, and the property that stops it. */
const rewriters = [
  ["spotless-maven-plugin", "apply", "spotless.apply.skip"],
  ["fmt-maven-plugin", "format", "fmt.skip"],
  ["formatter-maven-plugin", "format", "formatter.skip"],
  ["impsort-maven-plugin", "sort", "impsort.skip"],
  ["sortpom-maven-plugin", "sort", "sort.skip"],
  ["license-maven-plugin", "format", "license.skip"],
];

/** A wrapper downloads its tool at first use, so it serves only once that download is in `cache`. */
async function isDownloaded(project: Project, settings: string, cache: string): Promise<boolean> {
  const name = /^distributionUrl.*\/([\w.-]+)\.zip\s*$/m.exec((await project.read(settings)) ?? "")?.[1];
  const names = name ? [name, name.replace(/-bin$/, "")] : [];
  return names.some((folder) => project.exists(posix.join(cache, "wrapper/dists", folder)));
}

const cacheOf = ({ env = {} }: Project, variable: string, folder: string): string =>
  env[variable] ?? posix.join(env.HOME ?? "/", folder);

/** The phases that `mvn test` does not reach. A linter's `check` goal runs in `verify` unless the pom says otherwise. */
const latePhase = /^(prepare-package|package|(pre-|post-)?integration-test|verify|install)$/;

/** The goal with which the build runs Checkstyle or PMD after the tests, if that plugin has been downloaded. */
function lintGoal(project: Project, plugin: string): string[] {
  const name = />maven-(checkstyle|pmd)-plugin</.exec(plugin)?.[1];
  const folder = posix.join(project.env?.HOME ?? "/", `.m2/repository/org/apache/maven/plugins/maven-${name}-plugin`);
  const execution = plugin.split("<execution>")[1] ?? "";
  const tag = (key: string) => new RegExp(`<${key}>([\\w.-]{1,80})<`).exec(execution)?.[1];
  const [goal = "", id] = [tag("goal"), tag("id")];
  if (!name || !/^check(style)?$/.test(goal) || !latePhase.test(tag("phase") ?? "verify")) return [];
  return project.exists(folder) ? [`${name}:${goal}${id ? `@${id}` : ""}`] : [];
}

const mavenChecks: Finder = async (project) => {
  const cache = cacheOf(project, "MAVEN_USER_HOME", ".m2");
  const wraps = project.has("mvnw") && (await isDownloaded(project, ".mvn/wrapper/maven-wrapper.properties", cache));
  const maven = `${wraps ? "./mvnw" : "mvn"} -B`;
  const plugins = ((await project.read("pom.xml")) ?? "").split("</plugin>");
  const skips = rewriters
    .filter(([name, goal]) => plugins.some((text) => text.includes(`>${name}<`) && text.includes(`<goal>${goal}<`)))
    .map(([, , property]) => ` -D${property}`);
  const goals = new Set(plugins.flatMap((plugin) => lintGoal(project, plugin)));
  return [
    { run: `${maven}${skips.join("")} test`, kind: "test", source: "pom.xml" },
    ...[...goals].map((goal) => ({ run: `${maven} ${goal}`, kind: "lint" as const, source: "pom.xml" })),
  ];
};

export const javaChecks: Finder = async (project) => {
  if (project.has("pom.xml")) return mavenChecks(project);
  const source = gradleFiles.find(project.has);
  const cache = cacheOf(project, "GRADLE_USER_HOME", ".gradle");
  const wraps =
    project.has("gradlew") && (await isDownloaded(project, "gradle/wrapper/gradle-wrapper.properties", cache));
  return source ? [{ run: `${wraps ? "./gradlew" : "gradle"} --offline test`, kind: "test", source }] : [];
};
