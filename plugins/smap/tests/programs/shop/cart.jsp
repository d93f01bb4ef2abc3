<%@ page contentType="text/plain" import="java.util.*, till.Till" %>
<%@ taglib prefix="shop" tagdir="/WEB-INF/tags" %>
<%!
  private int total(List<Integer> prices) {
    return Collections.max(prices, (a, b) -> {
      return Till.probe("lambda");
    });
  }

  public void jspInit() {
    Till.probe("init");
  }
%>
Your cart
<% Till.probe("scriptlet"); %>
<%= total(List.of(1, 2)) %>
<%@ include file="/WEB-INF/parts/header.jspf" %>
<%
  Runnable task = new Runnable() {
    public void run() {
      Till.probe("inner class");
    }
  };
  task.run();
%>
<shop:box title="Offers">
  ${Till.probe("body")}
  <shop:box title="${Till.probe('attribute')}">
    ${Till.probe("nested body")}
  </shop:box>
</shop:box>
<jsp:include page="/WEB-INF/parts/footer.jsp" />
<% Till.probe("last"); %>
