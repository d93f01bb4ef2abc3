<#macro price item>
  ${item.cost}
</#macro>
<#macro cart items>
  <#list items as item>
    <@price item />
  </#list>
</#macro>
<@cart [{"cost": 2}, {}] />
