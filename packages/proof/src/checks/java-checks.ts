// The tests of a Maven or Gradle build.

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

async function mavenCommand(project: Project): Promise<string> {
  const cache = cacheOf(project, "MAVEN_USER_HOME", ".m2");
  const wraps = project.has("mvnw") && (await isDownloaded(project, ".mvn/wrapper/maven-wrapper.properties", cache));
  const plugins = ((await project.read("pom.xml")) ?? "").split("</plugin>");
  const skips = rewriters
    .filter(([name, goal]) => plugins.some((text) => text.includes(`>${name}<`) && text.includes(`<goal>${goal}<`)))
    .map(([, , property]) => ` -D${property}`);
  return `${wraps ? "./mvnw" : "mvn"} -B${skips.join("")} test`;
}

export const javaChecks: Finder = async (project) => {
  if (project.has("pom.xml")) return [{ run: await mavenCommand(project), kind: "test", source: "pom.xml" }];
  const source = gradleFiles.find(project.has);
  const cache = cacheOf(project, "GRADLE_USER_HOME", ".gradle");
  const wraps =
    project.has("gradlew") && (await isDownloaded(project, "gradle/wrapper/gradle-wrapper.properties", cache));
  return source ? [{ run: `${wraps ? "./gradlew" : "gradle"} --offline test`, kind: "test", source }] : [];
};
