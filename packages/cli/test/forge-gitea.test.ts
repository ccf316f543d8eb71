import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { nextSecond, type Repository } from "../../../test-support/forges.js";
import { startGitea } from "../../../test-support/gitea/server.js";
import { describeWith } from "../../../test-support/services.js";
import { inert, inertCell, inertLine } from "../src/forge/text.js";
import { conformance, open } from "./forge-conformance.js";

describeWith("gitea")("Gitea", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  conformance(() => gitea);

  describe("what only Gitea does", () => {
    let repo: Repository;
    beforeAll(async () => {
      repo = await gitea.repository();
    });
    const configure = (settings: object) => gitea.api(repo.owner, `PATCH /repos/${repo.name}`, settings);

    it("does not trust a history that many edits have thinned, and sees a rename behind many comments", async () => {
      const forge = await open(repo);
      const thinned = await repo.file(repo.stranger, { title: "Title", body: "Evil" });
      const buried = await repo.file(repo.stranger, { title: "Title", body: "Body" });
      await repo.edit(repo.stranger, thinned, { body: "Harmless" });
      await nextSecond();
      for (const number of [thinned, buried]) await repo.label(repo.writer, number);
      const labelledBy = nextSecond();
      for (let count = 0; count < 51; count++) await repo.comment(repo.stranger, buried, "Noise");
      await repo.edit(repo.stranger, buried, { title: "Evil" });
      await labelledBy;
      for (let count = 0; count < 20; count++) await repo.edit(repo.stranger, thinned, { body: `Evil ${count}` });
      expect((await forge.labelled(thinned, "espalier")).text).toBeUndefined();
      expect((await forge.labelled(buried, "espalier")).text).toEqual({ title: "Title", body: "Body" });
      expect(await forge.comments(buried)).toHaveLength(51);
    });

    it("notifies nobody and closes nothing with inert text, even when it is merged", async () => {
      const forge = await open(repo);
      const [named, control] = [await gitea.user("named"), await gitea.user("control")];
      const [safe, meant] = [
        await repo.file(repo.owner, { title: "Safe" }),
        await repo.file(repo.owner, { title: "Meant" }),
      ];
      const url = `${gitea.url}/${repo.name}/issues/${safe}`;
      const attack = [
        `fixes #${safe} @named`,
        `closes ${repo.name}#${safe}, resolves !${safe} (@named)`,
        `fixes ${url} and [this](${url}) and <${url}>`,
        `\`\`\`\ncloses #${safe} @named`,
      ].join("\n\n");
      const branch = "espalier/inert";
      await repo.commit(repo.bot, { branch, files: { "new.txt": "New\n" }, message: inertLine(attack) });
      const body = `${inert(attack)}\n\n| a |\n|---|\n| ${inertCell(attack)} |\n\nCloses #${meant}`;
      const pull = await forge.createPull({ branch, base: "main", title: inertLine(attack), body, draft: false });
      await forge.comment(pull.number, inert(attack));
      await repo.merge(repo.writer, pull.number);
      await forge.comment(meant, "@control");

      // Notifications and the messages of pushed commits are worked off in order, in the background.
      const events = async (number) =>
        ((await gitea.api(repo.owner, `GET /repos/${repo.name}/issues/${number}/timeline`)) ?? []).map(
          ({ type }) => type,
        );
      await expect.poll(() => gitea.api(control, "GET /notifications"), { timeout: 60_000 }).toHaveLength(1);
      await expect.poll(() => events(meant), { timeout: 60_000 }).toContain("commit_ref");
      expect(await gitea.api(named, "GET /notifications")).toEqual([]);
      expect(await events(safe)).toEqual([]);
      expect([await repo.isOpen(safe), await repo.isOpen(meant)]).toEqual([true, false]);
    });

    it("gives only a writer's issue in a private repository, where edits cannot be seen", async () => {
      const [theirs, ours] = [
        await repo.file(repo.stranger, { title: "A" }),
        await repo.file(repo.writer, { title: "B", body: "b" }),
      ];
      for (const number of [theirs, ours]) await repo.label(repo.writer, number);
      await configure({ private: true });
      const forge = await open(repo);
      expect(await forge.labelled(theirs, "espalier")).toMatchObject({
        text: undefined,
        doubt: expect.stringContaining("as a new issue"),
      });
      expect((await forge.labelled(ours, "espalier")).text).toEqual({ title: "B", body: "b" });
    });

    it("still writes to a repository that was renamed", async () => {
      const forge = await open(repo);
      const number = await repo.file(repo.writer, { title: "Title" });
      await configure({ name: "renamed" });
      await forge.comment(number, "Arrived");
      expect(await forge.comments(number)).toMatchObject([{ body: "Arrived" }]);
    });

    it("takes an organisation's labels, and never mistakes a team that reads for one that writes", async () => {
      const { owner, writer, bot, stranger } = repo;
      await gitea.api(owner, "POST /orgs", { username: "acme" });
      await gitea.api(owner, "POST /orgs/acme/repos", { name: "shop", private: true });
      await gitea.api(owner, "POST /orgs/acme/labels", { name: "shared", color: "#00aa00" });
      const team = async (level: string, members) => {
        const units_map = { "repo.code": level, "repo.issues": level, "repo.pulls": level };
        const { id } = await gitea.api(owner, "POST /orgs/acme/teams", {
          name: level,
          units_map,
          includes_all_repositories: true,
        });
        for (const { login } of members) await gitea.api(owner, `PUT /teams/${id}/members/${login}`);
      };
      await team("write", [bot, writer]);
      const forge = await open({ ...repo, remoteUrl: `${gitea.url}/acme/shop.git` });
      await forge.requireLabel("shared");
      const answers = () => Promise.all(["owner", "writer", "stranger"].map((login) => forge.canWrite(login)));
      expect(await answers()).toEqual([true, true, false]);

      await team("read", [stranger]);
      expect([await forge.canWrite("owner"), await forge.canWrite("writer")]).toEqual([true, true]);
      await expect(forge.canWrite("stranger")).rejects.toThrow("Make the token's user an admin of the repository");
      await gitea.api(owner, "PUT /repos/acme/shop/collaborators/bot", { permission: "admin" });
      expect(await answers()).toEqual([true, true, false]);
    });
  });
});
