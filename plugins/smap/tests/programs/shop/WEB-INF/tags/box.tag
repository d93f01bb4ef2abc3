<%@ tag import="till.Till" %>
<%@ attribute name="title" required="true" %>
[${title}]
<% Till.probe("tag " + title); %>
<jsp:doBody />
