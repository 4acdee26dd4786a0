# Written by "detent ci gitlab". Edit it freely; what each event runs is in detent.toml.
# For the nightly event, add a pipeline schedule to the project.
.detent:
  image: << quote .Image >>
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GOTOOLCHAIN: auto
    # GitLab caches only what is inside the project's folder.
    GOCACHE: $CI_PROJECT_DIR/.cache/go-build
    GOMODCACHE: $CI_PROJECT_DIR/.cache/go-mod
    DETENT_CACHE: $CI_PROJECT_DIR/.cache/detent
  cache:
    key: detent-$CI_JOB_NAME_SLUG
    paths: [.cache/go-build, .cache/go-mod, .cache/detent]
    when: always
  before_script:
<<- if ne .Dir "." >>
    - << quote (print "cd " (shell (print "./" .Dir))) >>
<<- end >>
    - << quote .Install >>

detent-test:
  extends: .detent
  parallel: << .Shards >>
  script:
<<- range .Setup >>
    - << quote . >>
<<- end >>
    - detent test -shard "${CI_NODE_INDEX:-1}/<< .Shards >>" << .Selection >>
  artifacts:
    when: always
    paths:
      - << quote (path ".detent/results") >>
      - << quote (path ".detent/artifacts") >>

# This fails if a test failed, ran twice or never ran.
detent-merge:
  extends: .detent
  stage: .post
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_PIPELINE_SOURCE == "schedule" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - detent report -junitfile "$CI_PROJECT_DIR/junit.xml" .detent/results
  artifacts:
    when: always
    reports:
      junit: junit.xml
