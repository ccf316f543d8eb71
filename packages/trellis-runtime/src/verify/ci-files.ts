const ciFile =
  /^(\.(github|gitea|forgejo)\/(workflows|actions)(\/|$)|\.(github|gitea|forgejo)$|\.(circleci|buildkite|woodpecker|cirrus|semaphore|tekton)(\/|$)|(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)\.ya?ml$|Jenkinsfile)|(^|\/)action\.ya?ml$/i;

/**
 * Whether a path, given from the top of the repository, tells a CI service what to run. Such a service runs a pushed
 * branch's version of the file with the project's secrets, before anybody has read it.
 */
export const isCiFile = (path: string): boolean => ciFile.test(path);
