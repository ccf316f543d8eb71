import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { runnersFolder } from "../../../../test-support/service-list.js";
import { describeWith } from "../../../../test-support/services.js";
import { env, fixture, named, statuses, whole } from "./fixtures.js";

const pom = readFileSync(`${runnersFolder}/pom.xml`, "utf8");
const offline = {
  "pom.xml": pom,
  ".mvn/maven.config": `-o\n-Dmaven.repo.local=${runnersFolder}/.maven\n`,
  ".mvn/jvm.config": "-XX:TieredStopAtLevel=1\n",
};
const test = (name, body) => ({
  [`src/test/java/shop/${name}.java`]: `package shop; import org.junit.jupiter.api.*; class ${name} { ${body} }`,
});

describeWith("runners")("mvn test", () => {
  it("names each test of JUnit 5, narrows a run, and reads no old report", async () => {
    const { run } = fixture({
      ...offline,
      ...test(
        "SumTest",
        `@org.junit.jupiter.params.ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {1, 2})
        void adds(int a) { Assertions.assertEquals(1, a); }
        @Test @Disabled void waits() {}
        @Nested class Deep { @Test void prints() { System.out.println("]]></system-out>"); } }`,
      ),
      ...test("OtherTest", "@Test void passes() {}"),
    });
    const result = await run("mvn test");
    const [file, other] = ["src/test/java/shop/SumTest.java", "src/test/java/shop/OtherTest.java"];
    expect(statuses(result)).toEqual({
      [`${other} > OtherTest > passes`]: "passed",
      [`${file} > SumTest > adds > [1]`]: "passed",
      [`${file} > SumTest > adds > [2]`]: "failed",
      [`${file} > SumTest > waits`]: "skipped",
      [`${file} > SumTest > Deep > prints`]: "passed",
    });
    expect(named(result, `${file} > SumTest > adds > [2]`)).toMatchObject({
      file,
      titles: ["SumTest", "adds", "[2]"],
      message: expect.stringContaining("AssertionFailedError: expected: <1> but was: <2>"),
    });
    expect(result.report).toMatchObject(whole);
    const only = result.report.tests.filter((found) => found.file === other);
    expect(await run("mvn -q test", { only })).toMatchObject({
      passed: true,
      output: "",
      report: { ...whole, tests: only },
    });
  });

  it("names the tests of JUnit 4 in several modules, behind a wrapper that passes by the shim", async () => {
    const module = (name, body) => ({
      [`${name}/pom.xml`]: `<project><modelVersion>4.0.0</modelVersion><artifactId>${name}</artifactId>
        <parent><groupId>example</groupId><artifactId>sums</artifactId><version>1</version></parent></project>`,
      [`${name}/src/test/java/SumTest.java`]: `public class SumTest { @org.junit.Test public void adds() { ${body} } }`,
    });
    const modules =
      "<packaging>pom</packaging><modules><module>a</module><module>b</module><module>c</module></modules>";
    const { run } = fixture({
      ...offline,
      "pom.xml": pom.replace("<properties>", `${modules}<properties>`),
      mvnw: `#!/bin/sh\nPATH='${env.PATH}' exec mvn "$@"\n`,
      ...module("a", ""),
      ...module("b", "org.junit.Assert.fail();"),
      ...module("c", ""),
    });
    const result = await run("chmod +x mvnw && ./mvnw -Pjunit4 test");
    expect(statuses(result)).toEqual({
      "a/src/test/java/SumTest.java > SumTest > adds": "passed",
      "b/src/test/java/SumTest.java > SumTest > adds": "failed",
    });
    expect(result.report).toMatchObject({ ...whole, complete: false });
  });

  it("tells a class that does not compile from a failed test", async () => {
    const { report } = await fixture({ ...offline, ...test("SumTest", "@Test void a() { mul(); }") }).run(
      "mvn -q test",
    );
    const failure = {
      file: "src/test/java/shop/SumTest.java",
      message: expect.stringMatching(/cannot find symbol.*mul/s),
    };
    expect(report).toMatchObject({ tests: [], notLoaded: [failure], endedEarly: [], complete: false });
  });

  it.each(["mvn test", "mvn -q test -DforkCount=0"])("notices an early end under %s", async (command) => {
    const { report } = await fixture({ ...offline, ...test("SumTest", "@Test void a() { System.exit(0); }") }).run(
      command,
    );
    expect(report).toMatchObject({ endedEarly: ["shop.SumTest"], complete: false });
  });
});
