package github

import (
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// GitHub's graph leads from any repository to all that a token can see, through
// owners, authors, forks and references. So each field is judged by the zone
// that it is asked in.
type zone int

const (
	inside    zone = iota // this repository's objects: any scalar, and listed fields
	mentioned             // people, projects and other repositories: only their names
	schema                // introspection, which holds no data
)

var (
	// Fields that stay within the repository.
	ownFields = []string{
		"nodes", "edges", "node", "pageInfo", "issue", "issues", "issueOrPullRequest", "pullRequest", "pullRequests", "comments", "comment",
		"commentEdge", "label", "labels", "milestone", "milestones", "issueType", "issueTypes", "reactionGroups", "reactions", "reviews",
		"latestReviews", "latestOpinionatedReviews", "reviewRequests", "reviewThreads", "thread", "pullRequestReview", "replyTo", "commits",
		"commit", "originalCommit", "mergeCommit", "potentialMergeCommit", "parents", "authors", "history", "files", "autoMergeRequest",
		"mergeQueueEntry", "status", "statusCheckRollup", "contexts", "checkRunCountsByState", "statusContextCountsByState", "checkSuite",
		"checkSuites", "checkRuns", "workflowRun", "workflow", "ref", "refs", "baseRef", "defaultBranchRef", "target", "branchProtectionRule",
		"object", "entries", "tree", "release", "releases", "latestRelease", "releaseAssets", "issueTemplates", "pullRequestTemplates",
		"contactLinks", "fundingLinks", "licenseInfo", "codeOfConduct", "primaryLanguage", "languages", "repositoryTopics", "topic",
		"subIssuesSummary", "issueDependenciesSummary", "labelable", "assignable",
	}
	// Fields that may lead out of it.
	outwardFields = []string{
		"owner", "author", "committer", "editor", "actor", "user", "users", "mergedBy", "enabledBy", "resolvedBy", "creator", "app", "organization",
		"assignees", "assignedActors", "assignableUsers", "suggestedActors", "suggestedReviewerActors", "suggestedReviewers", "reviewer",
		"mentionableUsers", "participants", "requestedReviewer", "watchers", "stargazers", "repository", "baseRepository", "headRepository",
		"headRepositoryOwner", "headRef", "parent", "templateRepository", "closingIssuesReferences", "closedByPullRequestsReferences", "subIssues",
		"blockedBy", "blocking", "projects", "projectsV2", "projectCards", "projectItems", "project", "column", "fieldValueByName",
	}
	// The only fields allowed outside it.
	nameFields = []string{
		"nodes", "edges", "node", "pageInfo", "hasNextPage", "endCursor", "totalCount", "__typename", "id", "databaseId", "login", "name", "slug",
		"combinedSlug", "nameWithOwner", "number", "title", "state", "closed", "url", "resourcePath", "optionId", "isAuthor", "isCommenter", "date",
		"email", "owner", "user", "organization", "repository", "project", "column", "fieldValueByName", "reviewer", "defaultBranchRef",
		"description", "sshUrl", "isPrivate", "isFork", "hasIssuesEnabled", "hasWikiEnabled", "viewerPermission",
	}
	allowedMutations = []string{
		"createPullRequest", "updatePullRequest", "closePullRequest", "reopenPullRequest", "markPullRequestReadyForReview",
		"convertPullRequestToDraft", "requestReviews", "requestReviewsByLogin", "addPullRequestReview", "addPullRequestReviewThreadReply",
		"resolveReviewThread", "unresolveReviewThread", "createIssue", "updateIssue", "closeIssue", "reopenIssue", "addComment",
		"updateIssueComment", "addReaction", "removeReaction", "addLabelsToLabelable", "removeLabelsFromLabelable", "addAssigneesToAssignable",
		"removeAssigneesFromAssignable", "replaceActorsForAssignable",
	}
	// Input ids that do not say where a change happens.
	personIDs = []string{"clientMutationId", "assigneeIds", "actorIds", "userIds", "teamIds", "botIds"}
)

// enter returns the zone that a field leads to, or false if it may not be asked for.
func (z zone) enter(f *ast.Field) (zone, bool) {
	field := f.Name
	switch {
	case z == schema:
		return schema, true
	case z == mentioned:
		// With arguments, as in repository(name:), a field looks up what nobody mentioned.
		return mentioned, slices.Contains(nameFields, field) && (len(f.Arguments) == 0 || field == "fieldValueByName")
	case len(f.SelectionSet) == 0:
		return inside, field != "tempCloneToken"
	case slices.Contains(outwardFields, field):
		return mentioned, true
	}
	return inside, slices.Contains(ownFields, field)
}
